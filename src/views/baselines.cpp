// The baselines view, and what a baseline would have done to the recorded work.
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "policy/load.h"
#include "sessions/pools.h"

extern "C" {
#include "utils/builtins.h"
}

namespace pool_manager {
namespace {

using core::Policy;
using core::Setting;

bool binds(const Policy& policy, Setting setting) {
  if (setting == Setting::Baseline || setting == Setting::MayRaiseLockTimeout)
    return policy.enforced();
  if (!core::is_timeout(setting)) return policy.enabled;
  return policy.enforced() && policy.ceiling(setting) != 0;
}

void add_role(Rows& rows, const core::Catalog& catalog, Oid role) {
  const Policy anywhere = guarded([&] { return core::resolve(catalog, role, core::kAny); });
  for (const Oid database : make_owned([&] { return catalog.databases_with_settings(role); })) {
    const Policy policy = database == core::kAny
                              ? anywhere
                              : guarded([&] { return core::resolve(catalog, role, database); });
    for (const core::SettingInfo& info : core::kSettings) {
      const Setting setting = info.setting;
      const core::Value& value = policy[setting];
      const bool same_as_anywhere = database != core::kAny && value == anywhere[setting] &&
                                    binds(policy, setting) == binds(anywhere, setting);
      // Quotas add up rather than override each other: the slots view shows them.
      const bool is_quota = setting == Setting::ReservedSlots || setting == Setting::MaxSlots;
      if (value.level == core::Level::Default || same_as_anywhere || is_quota) continue;
      using Text = core::FixedText<192>;
      rows.add(catalog.role_name(role), null_if_empty(catalog.database_name(database)), info.name,
               guarded([&] { return Text(core::format_value(setting, value.amount)); }),
               only_if(info.kind == core::ValueKind::Milliseconds,
                       Duration(std::chrono::milliseconds(value.amount))),
               guarded([&] { return Text(core::describe_source(catalog, value)); }),
               binds(policy, setting));
    }
  }
}

}  // namespace

SQL_FUNCTION(baselines) {
  Rows rows(fcinfo);
  const core::Catalog& catalog = load_catalog();
  for (const auto& [oid, role] : catalog.roles) {
    const auto own = catalog.settings.lower_bound({oid, core::kAny});
    const bool has_settings = own != catalog.settings.end() && own->first.role == oid;
    if (role.can_login || has_settings) add_role(rows, catalog, oid);
  }
  return Rows::done();
}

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
    if (pool.scope.role != role && !std::binary_search(groups.begin(), groups.end(), role))
      continue;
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
