// The slots view.
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "policy/load.h"
#include "sessions/pools.h"

namespace pool_manager {
namespace {

using core::kAny;
using core::Scope;

struct Use {
  core::Quota quota;
  core::Name role_name;  // of a role that may have been dropped since it logged in
  int in_use = 0;
  uint64_t refused = 0;
};
using Uses = std::map<Scope, Use>;

// Calls `visit` with the role's own row and the row of every quota that it counts towards.
template <class Visit>
void for_each_row(Uses& uses, Scope session, const core::Claim& claim, Visit visit) {
  const Scope own{session.role, kAny};
  visit(uses[own]);
  for (const core::Quota& quota : claim.quotas()) {
    Use& use = uses[quota.scope];
    use.quota.max_slots = use.quota.max_slots != 0 ? use.quota.max_slots : quota.max_slots;
    if (!(quota.scope == own)) visit(use);
  }
}

}  // namespace

SQL_FUNCTION(slots) {
  Rows rows(fcinfo);
  const core::Catalog& catalog = load_catalog();
  const std::span<PoolTotals> pools = read_pools();
  auto& uses = make_owned<Uses>();
  guarded([&] {
    for (const core::Quota& quota : core::quotas_in(catalog)) uses[quota.scope].quota = quota;
    for (const PoolTotals& pool : pools) {
      const uint64_t refused = pool.counters[core::Counter::Refusals];
      if (refused == 0 || !catalog.roles.contains(pool.scope.role)) continue;
      const core::Policy policy = core::resolve(catalog, pool.scope.role, pool.scope.database);
      for_each_row(uses, pool.scope, {catalog, pool.scope, policy},
                   [&](Use& use) { use.refused += refused; });
    }
  });
  with_lock(registry_lock, LW_SHARED, [&] {
    guarded([&] {
      for_each_slot([&](int slot) {
        const Identity& session = identities[slot];
        for_each_row(uses, session.scope, session.claim, [](Use& use) { use.in_use += 1; });
        uses[{session.scope.role, kAny}].role_name = session.role_name;
      });
    });
  });
  for (const auto& [scope, use] : uses) {
    rows.add(use.role_name.empty() ? catalog.role_name(scope.role) : use.role_name,
             null_if_empty(catalog.database_name(scope.database)), use.quota.reserved,
             only_if(use.quota.max_slots != 0, use.quota.max_slots), use.in_use, use.refused);
  }
  return Rows::done();
}

}  // namespace pool_manager
