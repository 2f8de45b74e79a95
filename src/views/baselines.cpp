// The baselines view.
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "policy/load.h"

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

}  // namespace pool_manager
