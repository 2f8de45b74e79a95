// The blocking view: each session that waits for a lock, and the root of its chain.
#include "locks/lock_waits.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "sessions/snapshot.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "utils/array.h"
}

namespace pool_manager {
namespace {

struct Party {
  std::optional<Session> session;  // none for autovacuum, a worker or a prepared transaction
  core::Name role_name;
  core::Name database_name;
};

// By node. Only waiters and roots are filled in.
std::span<Party> read_parties(const LockWaits& waits) {
  const std::span<Party> parties = allocate<Party>(waits.processes.size());
  const auto read = [&](int node) {
    if (node < 0 || node >= MaxConnections || parties[node].session) return;
    if (activities[node].pid == 0 || activities[node].pid != waits.processes[node].pid) return;
    parties[node] = {read_session(node), identities[node].role_name,
                     identities[node].database_name};
  };
  with_lock(registry_lock, LW_SHARED, [&] {
    for (const core::WaitGraph::Waiter& waiter : waits.graph.waiters()) {
      read(waiter.request.node);
      read(waiter.root);
    }
  });
  return parties;
}

TypedDatum pids_of(const LockWaits& waits, std::span<const int> nodes, std::span<Datum> buffer) {
  int count = 0;
  for (const int node : nodes) {
    if (static_cast<size_t>(count) < buffer.size())
      buffer[count++] = Int32GetDatum(waits.processes[node].pid);
  }
  return {INT4ARRAYOID, PointerGetDatum(construct_array(buffer.data(), count, INT4OID,
                                                        sizeof(int32), true, TYPALIGN_INT))};
}

}  // namespace

SQL_FUNCTION(blocking) {
  Rows rows(fcinfo);
  const LockWaits& waits = read_lock_waits();
  const std::span<Party> parties = read_parties(waits);
  const std::span<Datum> buffer = allocate<Datum>(waits.processes.size());
  const Party nobody;
  const Time now = current_time();
  for (const core::WaitGraph::Waiter& waiter : waits.graph.waiters()) {
    const LOCKTAG& lock = waits.locks[waiter.lock];
    const Party& party = parties[waiter.request.node];
    const bool rooted = waiter.root >= 0;
    const Party& root = rooted ? parties[waiter.root] : nobody;
    const LockWaits::Process process = rooted ? waits.processes[waiter.root] : LockWaits::Process{};
    const bool prepared = rooted && process.pid == 0;
    const char* root_state = root.session ? core::state_name(root.session->reading.state) : nullptr;
    const auto token_of = [](const Party& one) {
      return one.session ? std::optional(one.session->reading.transaction_token()) : std::nullopt;
    };
    rows.add(waiter.request.node, waiter.root, token_of(party),
             waits.processes[waiter.request.node].pid, null_if_empty(party.role_name),
             null_if_empty(party.database_name), age_at(now, waiter.request.since),
             LockTagTypeNames[lock.locktag_type],
             GetLockmodeName(lock.locktag_lockmethodid, waiter.request.mode),
             only_if(lock.locktag_type <= LOCKTAG_TUPLE && lock.locktag_field2 != 0,
                     lock.locktag_field2),
             pids_of(waits, waits.graph.blockers_of(waiter), buffer),
             only_if(rooted && !prepared, process.pid), only_if(rooted, waiter.depth),
             null_if_empty(root.role_name), prepared ? "prepared" : root_state, token_of(root),
             only_if(prepared, TypedDatum{XIDOID, TransactionIdGetDatum(process.xid)}));
  }
  return Rows::done();
}

}  // namespace pool_manager
