// One slot of shared memory for each client session, numbered like the server's processes.
//
// Locking: `registry_lock` guards which slots are taken, every Identity, and the pool table.
// Logins, logouts and policy changes hold it exclusively, for microseconds and without touching
// a catalog. An Activity is written by its own backend with no lock. The backend writes times
// before it moves a serial, so a reader that takes the serials first never pairs a new serial
// with an old time.
#pragma once

#include "platform/shared_memory.h"

#include "core/policy/policy.h"
#include "core/sessions/counters.h"
#include "core/sessions/reading.h"
#include "core/slots/quota.h"

extern "C" {
#include "storage/proc.h"
#include "utils/backend_status.h"
}

namespace pool_manager {

struct alignas(64) Activity {
  // The first cache line has all that a reader needs of an idle session.
  Published<uint64_t> transaction;
  Published<uint64_t> step;
  Published<Time> idle_since;
  Published<core::State> state;
  Published<bool> has_limits;
  Published<bool> copying_in;
  bool has_quotas;  // under the lock
  Published<uint32_t> policy_version;
  Published<int> idle_limit;  // the ceiling of idle_session_timeout
  int pid;                    // 0 while the slot is free; under the lock
  int pool;
  core::Scope scope;
  const PgBackendStatus* status;

  Published<Time> transaction_start;
  Published<Time> statement_start;
  Published<uint64_t> messages;   // sent to the client
  Published<Time> queued_since;   // written by the max_active queue
  Published<Time> stalled_since;  // written by the worker
  std::array<Published<uint64_t>, core::kCounterCount> counters;

  void count(core::Counter counter, uint64_t amount = 1) {
    counters[static_cast<size_t>(counter)].add(amount);
  }
  [[nodiscard]] core::Counters read_counters() const;
};

struct Identity {
  core::Scope scope;  // the role that logged in, whatever SET ROLE does later
  core::Name role_name;
  core::Name database_name;
  core::Policy policy;
  core::Claim claim;
};

inline LWLock* registry_lock = nullptr;
inline Activity* activities = nullptr;
inline Identity* identities = nullptr;

// The current process. `activity` is null unless it is a client session that has logged in.
struct CurrentSession {
  Activity* activity = nullptr;
  int slot = -1;
  core::Scope scope;
  core::Policy policy;
  uint32_t policy_version = 0;
};
inline CurrentSession me;

void install_registry();

// Whether this process serves a client in one of the max_connections slots.
bool is_client_backend();

inline PGPROC& process_of(int slot) { return ProcGlobal->allProcs[slot]; }

// Calls `visit` with each slot that is taken. Needs the lock.
template <class Visit>
void for_each_slot(Visit visit) {
  for (int slot = 0; slot < MaxConnections; ++slot) {
    if (activities[slot].pid != 0) visit(slot);
  }
}

// -1 if no client session has this pid. Needs the lock.
int find_slot(int pid);

// Fills in the role's name, policy and claim for `session.scope`.
void assign_policy(Identity& session, const core::Catalog& catalog);
// Tells the slot's backend and the worker that its Identity has a new policy. Needs the lock.
void announce_policy(int slot);

inline bool my_policy_is_current() {
  return me.activity->policy_version.get() == me.policy_version;
}
// Needs the lock.
void copy_my_policy();

}  // namespace pool_manager
