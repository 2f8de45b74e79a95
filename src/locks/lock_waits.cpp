#include "locks/lock_waits.h"

#include "platform/compat.h"
#include "platform/guard.h"

namespace pool_manager {
namespace {

using core::WaitGraph;

std::span<PGPROC> all_processes() { return {ProcGlobal->allProcs, ProcGlobal->allProcCount}; }

class Collector {
 public:
  explicit Collector(LockWaits& waits) : waits_(waits) {}

  void add(LOCK* lock) {
    if (!seen_.insert(lock).second) return;
    holders_.clear();
    queue_.clear();
    compat::for_each_linked<PROCLOCK>(
        lock->procLocks, offsetof(PROCLOCK, lockLink), [&](const PROCLOCK* held) {
          if (held->holdMask == 0) return;
          holders_.push_back({node_of(held->tag.myProc), static_cast<uint32_t>(held->holdMask)});
        });
    const LOCKMASK* conflicts = GetLocksMethodTable(lock)->conflictTab;
    compat::for_each_waiter(lock, [&](PGPROC* waiter) {
      queue_.push_back({node_of(waiter), waiter->waitLockMode,
                        static_cast<uint32_t>(conflicts[waiter->waitLockMode]),
                        to_time(static_cast<TimestampTz>(pg_atomic_read_u64(&waiter->waitStart)))});
    });
    waits_.graph.add_lock(holders_, queue_);
    waits_.locks.push_back(lock->tag);
  }

 private:
  int node_of(const PGPROC* process) {
    if (process->lockGroupLeader != nullptr) process = process->lockGroupLeader;
    const int node = compat::process_number(process);
    if (static_cast<size_t>(node) >= waits_.processes.size()) waits_.processes.resize(node + 1);
    waits_.processes[node] = {process->pid, process->xid};
    return node;
  }

  LockWaits& waits_;
  std::unordered_set<const LOCK*> seen_;
  std::vector<WaitGraph::Holder> holders_;
  std::vector<WaitGraph::Request> queue_;
};

}  // namespace

LockWaits& read_lock_waits() {
  auto& waits = make_owned<LockWaits>();
  const std::span<PGPROC> processes = all_processes();
  const auto is_waiting = [](const PGPROC& process) { return process.waitLock != nullptr; };
  if (std::ranges::none_of(processes, is_waiting)) return waits;

  for (int i = 0; i < NUM_LOCK_PARTITIONS; ++i) {
    LWLockAcquire(LockHashPartitionLockByIndex(i), LW_SHARED);
  }
  guarded([&] {
    Collector collector(waits);
    for (const PGPROC& process : processes) {
      if (is_waiting(process)) collector.add(process.waitLock);
    }
  });
  for (int i = NUM_LOCK_PARTITIONS; i-- > 0;) LWLockRelease(LockHashPartitionLockByIndex(i));
  guarded([&] { waits.graph.link(); });
  return waits;
}

}  // namespace pool_manager
