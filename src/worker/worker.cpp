#include "worker/worker.h"

#include "platform/background_worker.h"
#include "policy/generation.h"
#include "policy/load.h"
#include "policy/publish.h"
#include "settings.h"

extern "C" {
#include "access/xact.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/inval.h"
}

namespace pool_manager {
namespace {

// Deadlines closer together than this share a tick.
constexpr Duration kShortestSleep = std::chrono::milliseconds(10);
constexpr Duration kLongestPolicyDelay = std::chrono::milliseconds(300);

struct Shared {
  Published<int> pid;
  Published<Latch*> latch;
  Published<Time> last_sample;
};
Shared* shared = nullptr;

// Someone who holds a catalog locked delays new policy, but not the enforcement of the old.
void refresh_policy() {
  AcceptInvalidationMessages();
  // A script that creates roles by the thousand gets a tenth of the worker's time.
  static Duration cost{};
  static Time last;
  const Time start = current_time();
  const bool resting = start >= last && start - last < std::min(cost * 10, kLongestPolicyDelay);
  if (resting || policy_is_published(policy_generation())) return;
  MemoryContext outer = CurrentMemoryContext;
  StartTransactionCommand();
  if (try_lock_catalogs()) publish_policy();
  CommitTransactionCommand();
  MemoryContextSwitchTo(outer);
  last = start;
  cost = current_time() - start;
}

// Whether `due` has come, and if so moves it on. Survives a clock that is set back or forward.
bool take_turn(Time& due, Time now, Duration interval) {
  if (now < due && due - now <= interval) return false;
  due = now >= due && now - due < interval ? due + interval : now + interval;
  return true;
}

void run() {
  const std::span<Session> buffer = allocate<Session>(MaxConnections);
  MemoryContext tick_memory =
      AllocSetContextCreate(TopMemoryContext, "pool_manager tick", ALLOCSET_DEFAULT_SIZES);
  MemoryContextSwitchTo(tick_memory);
  on_worker_start();

  Time next_tick;
  Time next_sample;
  while (ShutdownRequestPending == 0) {
    if (reload_configuration()) on_worker_reload();
    refresh_policy();

    const Time now = current_time();
    const bool regular = take_turn(next_tick, now, kTickInterval);
    const bool sampled = regular && take_turn(next_sample, next_tick - kTickInterval,
                                              std::chrono::milliseconds(settings::sample_interval));
    Tick tick{now, read_sessions(buffer), regular, sampled, next_tick};
    on_worker_tick(tick);
    if (sampled) shared->last_sample.set(now);
    MemoryContextReset(tick_memory);
    wait_for_latch(
        std::min(std::max(tick.next, now + kShortestSleep) - current_time(), kTickInterval));
  }
  on_worker_stop();
}

}  // namespace

void install_worker() {
  request_shared<shared>("pool_manager worker");
  register_worker("pool_manager worker", "pool_manager_worker_main");
}

void wake_worker() {
  if (Latch* latch = shared->latch.get()) SetLatch(latch);
}

WorkerStatus worker_status() { return {shared->pid.get(), shared->last_sample.get()}; }

extern "C" PGDLLEXPORT void pool_manager_worker_main(Datum /*argument*/) {
  start_worker();
  before_shmem_exit(
      [](int /*code*/, Datum /*argument*/) {
        shared->latch.set(nullptr);
        shared->pid.set(0);
      },
      0);
  shared->pid.set(MyProcPid);
  shared->latch.set(MyLatch);
  MemoryContextSwitchTo(TopMemoryContext);
  run();
  proc_exit(1);  // so that it comes back after pg_terminate_backend
}

}  // namespace pool_manager
