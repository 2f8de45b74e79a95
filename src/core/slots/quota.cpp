#include "core/slots/quota.h"

#include <algorithm>
#include <climits>
#include <cstdint>

namespace pool_manager::core {
namespace {

std::optional<Quota> quota_of(Scope scope, const Settings* settings) {
  if (settings == nullptr || scope.role == kAny) return std::nullopt;
  const Quota quota{scope, settings->get(Setting::ReservedSlots).value_or(0),
                    settings->get(Setting::MaxSlots).value_or(0)};
  return quota.reserved != 0 || quota.max_slots != 0 ? std::optional(quota) : std::nullopt;
}

void add_quotas_of(const Catalog& catalog, Scope holder, std::vector<Quota>& quotas) {
  const Settings* in_database = holder.database == kAny ? nullptr : catalog.settings_of(holder);
  if (const std::optional<Quota> quota = quota_of(holder, in_database)) quotas.push_back(*quota);

  const Scope anywhere{holder.role, kAny};
  if (std::optional<Quota> quota = quota_of(anywhere, catalog.settings_of(anywhere))) {
    if (in_database != nullptr && in_database->get(Setting::MaxSlots)) quota->max_slots = 0;
    quotas.push_back(*quota);
  }
}

}  // namespace

Claim::Claim(const Catalog& catalog, Scope session, const Policy& policy) {
  std::vector<Quota> found;
  add_quotas_of(catalog, session, found);
  for (const Oid group : catalog.governing_groups(session.role)) {
    add_quotas_of(catalog, {group, session.database}, found);
  }
  // A cap set for a database or the whole server is each role's own.
  const Value& cap = policy[Setting::MaxSlots];
  if (cap.amount != 0 && cap.level < Level::Group) {
    found.push_back({{session.role, cap.scope.database}, 0, cap.amount});
  }
  std::ranges::stable_sort(found, [](const Quota& a, const Quota& b) {
    return stricter(Setting::MaxSlots, a.max_slots, b.max_slots);
  });
  size_ = std::min(found.size(), kCapacity);
  std::copy_n(found.begin(), size_, quotas_.begin());
}

std::vector<Quota> quotas_in(const Catalog& catalog) {
  std::vector<Quota> quotas;
  for (const auto& [scope, settings] : catalog.settings) {
    if (const std::optional<Quota> quota = quota_of(scope, &settings)) quotas.push_back(*quota);
  }
  return quotas;
}

int total_reserved(const Catalog& catalog) {
  int64_t total = 0;
  for (const Quota& quota : quotas_in(catalog)) total += quota.reserved;
  return static_cast<int>(std::min<int64_t>(total, INT_MAX));
}

}  // namespace pool_manager::core
