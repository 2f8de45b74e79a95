// Sizing's SQL functions.
#include "platform/postgres.h"

#include "core/sizing/reason.h"
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "policy/load.h"
#include "sessions/pools.h"
#include "sizing/sizing.h"

extern "C" {
#include "commands/dbcommands.h"
#include "utils/lsyscache.h"
}

namespace pool_manager {
namespace {

using core::duration_of;

void require(bool valid, const char* argument, const char* must_be) {
  if (valid) return;
  ereport(ERROR,
          (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s must be %s", argument, must_be)));
}

int instances_argument(FunctionCallInfo fcinfo, int index) {
  require_argument(fcinfo, index, "instances");
  require(PG_GETARG_INT32(index) >= 1, "instances", "at least 1");
  return PG_GETARG_INT32(index);
}

double seconds_argument(FunctionCallInfo fcinfo, int index, const char* name) {
  require_argument(fcinfo, index, name);
  const ::Interval& value = *PG_GETARG_INTERVAL_P(index);
  const double days = static_cast<double>(value.month) * DAYS_PER_MONTH + value.day;
  const double seconds = days * SECS_PER_DAY + core::seconds_in(Duration(value.time));
  require(seconds > 0 && seconds <= SECS_PER_YEAR, name, "above zero and at most a year");
  return seconds;
}

// The role's pool in `database`, or without one its largest.
std::optional<size_t> choose_pool(const PoolSizes& all, Oid role, Oid database) {
  std::optional<size_t> chosen;
  const auto rank = [&](size_t i) {
    return std::pair(all.sizes[i].size, all.sizes[i].workload.rate);
  };
  for (size_t i = 0; i < all.pools.size(); ++i) {
    const core::Scope id = all.pools[i].id;
    if (id.role != role || (database != InvalidOid && id.database != database)) continue;
    if (!chosen || rank(i) > rank(*chosen)) chosen = i;
  }
  return chosen;
}

void add_measured(Rows& rows, const core::Catalog& catalog, const PoolSizes& all, size_t index,
                  int current) {
  const core::PoolInput& pool = all.pools[index];
  const core::Sizing& sizing = all.sizes[index];
  const core::HoldTime& parts = sizing.workload.parts;
  rows.add(catalog.database_name(pool.id.database), catalog.role_name(pool.id.role), sizing.size,
           current, sizing.workload.rate, duration_of(sizing.workload.hold),
           core::name_of(sizing.confidence),
           make_text([&] { return core::reason_for(sizing, all.server, 1); }),
           core::bottleneck_of(sizing), from_unix(pool.evidence.peak.end), duration_of(parts.cpu),
           duration_of(parts.run_queue), duration_of(parts.io), duration_of(parts.lock),
           duration_of(parts.sleep), duration_of(parts.client));
}

const char* why_no_size(const PoolSizes& all) {
  return make_text([&] { return core::reason_for_no_size(all.server); });
}

}  // namespace

SQL_FUNCTION(read_pool_sizes) {
  Rows rows(fcinfo);
  const core::Catalog& catalog = load_catalog();
  const PoolSizes& all = pool_sizes(catalog, kWeek);
  const auto current = allocate<int>(all.pools.size());
  constexpr auto kNull = std::nullopt;
  for (const PoolTotals& pool : read_pools()) {
    if (pool.scope.role == core::kAny) continue;
    if (const core::Sizing* sizing = all.find(pool.scope)) {
      current[sizing - all.sizes.data()] = pool.sessions;
    } else {
      rows.add(pool.database_name, pool.role_name, kNull, pool.sessions, kNull, kNull,
               core::kInsufficientData, why_no_size(all), kNull, kNull, kNull, kNull, kNull, kNull,
               kNull, kNull);
    }
  }
  for (size_t i = 0; i < all.pools.size(); ++i) add_measured(rows, catalog, all, i, current[i]);
  return Rows::done();
}

SQL_FUNCTION(recommend_pool_size) {
  const Oid role = role_argument(fcinfo, 0);
  const int instances = instances_argument(fcinfo, 1);
  const Oid database =
      PG_ARGISNULL(2) ? InvalidOid : get_database_oid(NameStr(*PG_GETARG_NAME(2)), false);
  const Duration lookback = duration_of(seconds_argument(fcinfo, 3, "lookback"));

  Rows rows(fcinfo);
  const core::Catalog& catalog = load_catalog();
  const PoolSizes& all = pool_sizes(catalog, lookback);
  if (const auto chosen = choose_pool(all, role, database)) {
    const core::Sizing& sizing = all.sizes[*chosen];
    const core::InstanceSplit split = core::split_among(sizing, instances);
    rows.add(split.total, split.per_instance, core::name_of(sizing.confidence),
             make_text([&] { return core::reason_for(sizing, all.server, instances); }),
             catalog.database_name(all.pools[*chosen].id.database));
  } else {
    rows.add(std::nullopt, std::nullopt, core::kInsufficientData, why_no_size(all), std::nullopt);
  }
  return Rows::done();
}

SQL_FUNCTION(plan_pool_size) {
  require_argument(fcinfo, 0, "transactions_per_second");
  core::PlannedLoad plan{PG_GETARG_FLOAT8(0), seconds_argument(fcinfo, 1, "hold_time"), {}};
  require(plan.rate > 0 && plan.rate <= 1e9, "transactions_per_second",
          "above zero and at most a billion");
  const int instances = instances_argument(fcinfo, 2);
  if (!PG_ARGISNULL(3)) plan.cpu = seconds_argument(fcinfo, 3, "cpu_time");
  require(plan.cpu.value_or(0) <= plan.hold, "cpu_time", "at most hold_time");

  const core::Catalog& catalog = load_catalog();
  const auto& server = make_owned([&] { return server_capacity(catalog); });
  const core::Sizing sizing = guarded([&] { return core::size_plan(plan, server); });
  const core::InstanceSplit split = core::split_among(sizing, instances);
  Rows(fcinfo).add(split.total, split.per_instance, core::name_of(sizing.confidence),
                   make_text([&] { return core::reason_for_plan(sizing, server, instances); }));
  return Rows::done();
}

}  // namespace pool_manager
