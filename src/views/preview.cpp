// What a baseline would have done to the recorded work.

#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "policy/load.h"
#include "sessions/pools.h"

extern "C" {
#include "utils/builtins.h"
}

namespace pool_manager {

using core::Setting;

// Takes a role, a timeout's name and a limit in milliseconds. Counts the role's members too.
SQL_FUNCTION(work_reaching) {
  Rows rows(fcinfo);
  const Oid role = PG_GETARG_OID(0);
  const std::optional<Setting> timeout = core::find_setting(text_to_cstring(PG_GETARG_TEXT_PP(1)));
  const Duration limit = std::chrono::milliseconds(PG_GETARG_INT32(2));
  if (!timeout || !core::is_timeout(*timeout) || timeout == Setting::IdleBlockerTimeout) {
    return Rows::done();
  }
  const core::Catalog& catalog = load_catalog();
  int number = 0;
  for (const PoolTotals& pool : read_pools()) {
    const core::Durations& durations = durations_of(number++, *timeout);
    const auto& groups = make_owned([&] { return catalog.governing_groups(pool.scope.role); });
    if (pool.scope.role != role && !std::ranges::binary_search(groups, role)) continue;
    const bool per_statement =
        timeout == Setting::StatementTimeout || timeout == Setting::LockTimeout;
    const uint64_t recorded =
        pool.counters[per_statement ? core::Counter::Statements : core::Counter::Transactions];
    core::Durations::Count count;
    if (limit != Duration::zero())
      count = durations.reaching(std::max(limit, core::Durations::kShortest));
    if (limit != Duration::zero() && limit < core::Durations::kShortest) count.at_most = recorded;
    rows.add(recorded, count.at_least, count.at_most, durations.longest(), pool.since);
  }
  return Rows::done();
}

}  // namespace pool_manager
