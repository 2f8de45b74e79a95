#include "sizing/sizing.h"

#include "platform/guard.h"
#include "sizing/measure.h"
#include "sizing/profile.h"
#include "slots/budget.h"

namespace pool_manager {
namespace {

std::vector<core::PoolInput> read_evidence(int64_t now, std::optional<Duration> lookback) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(lookback.value_or(Duration()));
  std::vector<core::PoolInput> pools;
  for (const auto& [id, pool] : *peaks) {
    const auto evidence = lookback ? pool.evidence(now - seconds.count()) : pool.recent(now);
    if (evidence) pools.push_back({id, *evidence, {}});
  }
  return pools;
}

void apply_catalog(const core::Catalog& catalog, std::vector<core::PoolInput>& pools) {
  const auto dropped = [&](const core::PoolInput& pool) {
    return !catalog.roles.contains(pool.id.role) || !catalog.databases.contains(pool.id.database);
  };
  std::erase_if(pools, dropped);
  for (core::PoolInput& pool : pools) {
    const core::Scope scope = pool.id;
    const core::Claim claim(catalog, scope, core::resolve(catalog, scope.role, scope.database));
    pool.quotas.assign(claim.quotas().begin(), claim.quotas().end());
    const core::Role& role = catalog.roles.at(scope.role);
    if (role.connection_limit > 0 && !role.superuser) pool.connection_limit = role.connection_limit;
  }
}

}  // namespace

void install_sizing() {
  install_cores();
  install_profile();
  install_intervals();
  install_measure();
}

const core::Sizing* PoolSizes::find(core::Scope pool) const {
  for (size_t i = 0; i < pools.size(); ++i) {
    if (pools[i].id == pool) return &sizes[i];
  }
  return nullptr;
}

core::ServerCapacity server_capacity(const core::Catalog& catalog) {
  return {hardware(), cores().source, MaxConnections,
          ordinary_slots() - core::total_reserved(catalog)};
}

const PoolSizes& pool_sizes(const core::Catalog& catalog, std::optional<Duration> lookback) {
  auto& result = make_owned<PoolSizes>();
  const int64_t now = to_unix(current_time());
  with_lock(measurement_lock, LW_SHARED,
            [&] { guarded([&] { result.pools = read_evidence(now, lookback); }); });
  guarded([&] {
    apply_catalog(catalog, result.pools);
    result.server = server_capacity(catalog);
    result.sizes = core::size_pools(result.pools, result.server);
  });
  return result;
}

}  // namespace pool_manager
