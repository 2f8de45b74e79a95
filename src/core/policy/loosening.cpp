#include "core/policy/loosening.h"

#include <algorithm>

#include "core/policy/policy.h"

namespace pool_manager::core {
namespace {

int binding_limit(const Policy& policy, Setting setting) {
  if (!is_timeout(setting)) return policy[setting].amount;
  return policy.baseline == Baseline::Enforce ? policy.ceiling(setting) : 0;
}

// A new setting on the role itself would outrank whatever its groups are given later.
bool pins(const Policy& was, const Policy& is, Setting setting) {
  const Value& before = was[setting];
  const Value& after = is[setting];
  const bool more_specific =
      after.level > before.level || (after.level == before.level && before.scope.database == kAny &&
                                     after.scope.database != kAny);
  return was.baseline == Baseline::Enforce && after.level >= Level::Group && more_specific;
}

bool binds(const Settings& settings) {
  return settings.get(Setting::Baseline) == static_cast<int>(Baseline::Enforce) ||
         settings.get(Setting::MaxSlots) || settings.get(Setting::MaxActive);
}

}  // namespace

bool has_binding_settings(const Catalog& catalog) {
  return binds(catalog.server.settings) ||
         std::ranges::any_of(catalog.settings, [](const auto& row) { return binds(row.second); });
}

std::optional<Loosening> find_loosening(const Catalog& before, const Catalog& after, Oid role) {
  if (!after.roles.contains(role)) return std::nullopt;
  for (const Catalog* side : {&before, &after}) {
    for (const Oid database : side->databases_with_settings(role)) {
      const Policy was = resolve(before, role, database);
      const Policy is = resolve(after, role, database);
      for (const SettingInfo& info : kSettings) {
        const Setting setting = info.setting;
        const bool is_limit =
            is_timeout(setting) || setting == Setting::MaxSlots || setting == Setting::MaxActive;
        const int limit = binding_limit(was, setting);
        if (is_limit &&
            (stricter(setting, limit, binding_limit(is, setting)) || pins(was, is, setting))) {
          return Loosening{role, setting, limit};
        }
      }
    }
  }
  return std::nullopt;
}

std::optional<Loosening> find_loosening(const Catalog& before, const Catalog& after) {
  for (const auto& role : before.roles) {
    if (const auto found = find_loosening(before, after, role.first)) return found;
  }
  return std::nullopt;
}

}  // namespace pool_manager::core
