#include "sessions/registry.h"

#include "platform/compat.h"
#include "platform/guard.h"

namespace pool_manager {

core::Counters Activity::read_counters() const {
  core::Counters totals;
  for (size_t i = 0; i < counters.size(); ++i) {
    totals[static_cast<core::Counter>(i)] = counters[i].get();
  }
  return totals;
}

void install_registry() {
  request_lock("pool_manager_sessions", &registry_lock);
  request_shared<activities>("pool_manager activity", MaxConnections);
  request_shared<identities>("pool_manager sessions", MaxConnections);
}

bool is_client_backend() {
  return MyProcPort != nullptr && compat::process_number(MyProc) < MaxConnections;
}

int find_slot(int pid) {
  // Callers mostly ask in the order of the slots.
  static int last = 0;
  for (int tried = 0; tried < MaxConnections && pid != 0; ++tried) {
    if (activities[last].pid == pid) return last;
    last = (last + 1) % MaxConnections;
  }
  return -1;
}

void assign_policy(Identity& session, const core::Catalog& catalog) {
  guarded([&] {
    session.role_name = catalog.role_name(session.scope.role);
    session.policy = core::resolve(catalog, session.scope.role, session.scope.database);
    session.claim = core::Claim(catalog, session.scope, session.policy);
  });
}

void announce_policy(int slot) {
  const core::Policy& policy = identities[slot].policy;
  activities[slot].has_limits.set(policy.has_limits());
  activities[slot].idle_limit.set(policy.ceiling(core::Setting::IdleSessionTimeout));
  activities[slot].policy_version.add(1);
}

void copy_my_policy() {
  me.policy = identities[me.slot].policy;
  me.policy_version = me.activity->policy_version.get();
}

}  // namespace pool_manager
