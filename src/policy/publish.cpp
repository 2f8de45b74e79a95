#include "policy/publish.h"

#include "platform/compat.h"
#include "platform/guard.h"
#include "policy/generation.h"
#include "policy/load.h"
#include "sessions/login.h"
#include "sessions/pools.h"
#include "sessions/registry.h"

extern "C" {
#include "catalog/pg_db_role_setting.h"
#include "storage/sinval.h"
#include "utils/inval.h"
}

namespace pool_manager {
namespace {

Published<uint64_t>* published_generation = nullptr;

// Returns whether the policy changed.
bool replace_policy(Identity& session, const core::Catalog& catalog) {
  // The sessions of a dropped role keep the policy that they had.
  if (!catalog.roles.contains(session.scope.role)) {
    return std::exchange(session.policy.enabled, catalog.server.enabled) != catalog.server.enabled;
  }
  const core::Policy before = session.policy;
  assign_policy(session, catalog);
  session.database_name = catalog.database_name(session.scope.database);
  return !(session.policy == before);
}

// An invalidation message is the one way to run code in an idle backend outside a signal handler.
// A busy backend reads it when its next transaction starts, before any timeout is armed.
void wake_backends(std::span<const int> slots) {
  SharedInvalidationMessage message{};
  message.rc.id = SHAREDINVALRELCACHE_ID;
  message.rc.dbId = InvalidOid;
  message.rc.relId = DbRoleSettingDatidRolidIndexId;
  SendSharedInvalidMessages(&message, 1);
  for (const int slot : slots) compat::signal_process(process_of(slot), PROCSIG_CATCHUP_INTERRUPT);
}

void adopt_policy(Datum /*argument*/, Oid /*relation*/) {
  if (me.activity == nullptr || my_policy_is_current()) return;
  with_lock(registry_lock, LW_SHARED, copy_my_policy);
  on_policy_adopted();
}

}  // namespace

void install_policy_publishing() {
  request_shared<published_generation>("pool_manager published policy");
  on_login.add([] {
    CacheRegisterRelcacheCallback(adopt_policy, 0);
    adopt_policy(0, InvalidOid);
  });
}

bool policy_is_published(uint64_t generation) { return published_generation->get() >= generation; }

void publish_policy() {
  with_scratch_memory([] {
    const uint64_t generation = policy_generation();
    const core::Catalog& catalog = load_catalog();
    const std::span<int> changed = allocate<int>(MaxConnections);
    size_t count = 0;
    with_lock(registry_lock, LW_EXCLUSIVE, [&] {
      if (policy_is_published(generation)) return;
      for_each_slot([&](int slot) {
        const bool replaced = replace_policy(identities[slot], catalog);
        activities[slot].has_quotas = !identities[slot].claim.quotas().empty();
        if (!replaced) return;
        announce_policy(slot);
        changed[count++] = slot;
      });
      rename_pools(catalog);
      on_policy_published(catalog);
      published_generation->set(generation);
    });
    if (count > 0) wake_backends(changed.first(count));
  });
}

}  // namespace pool_manager
