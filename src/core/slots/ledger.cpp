#include "core/slots/ledger.h"

#include <algorithm>

namespace pool_manager::core {

Ledger::Ledger(std::span<const Quota> reservations, const Claim& newcomer)
    : reservations_(reservations), newcomer_(newcomer) {
  for (const Quota& quota : reservations) in_use_[quota.scope] = 0;
  for (const Quota& quota : newcomer.quotas()) in_use_[quota.scope] = 0;
}

void Ledger::count(const Claim& session) {
  const std::span<const Quota> quotas = session.quotas();
  for (auto quota = quotas.begin(); quota != quotas.end(); ++quota) {
    const auto same_scope = [&](const Quota& other) { return other.scope == quota->scope; };
    if (std::any_of(quotas.begin(), quota, same_scope)) continue;
    const auto used = in_use_.find(quota->scope);
    if (used != in_use_.end()) ++used->second;
  }
}

int Ledger::unused(const Quota& reservation) const {
  return std::max(0, reservation.reserved - in_use_.at(reservation.scope));
}

int Ledger::unused_reservations() const {
  int total = 0;
  for (const Quota& reservation : reservations_) total += unused(reservation);
  return total;
}

bool Ledger::newcomer_has_reservation() const {
  const std::span<const Quota> quotas = newcomer_.quotas();
  return std::ranges::any_of(quotas, [&](const Quota& quota) { return unused(quota) > 0; });
}

std::optional<Refusal> Ledger::admit(int free_slots) const {
  for (const Quota& quota : newcomer_.quotas()) {
    if (quota.max_slots != 0 && in_use_.at(quota.scope) >= quota.max_slots) {
      return Refusal{Setting::MaxSlots, quota.scope, quota.max_slots};
    }
  }
  const int held = unused_reservations();
  if (held == 0 || free_slots > held || newcomer_has_reservation()) return std::nullopt;
  return Refusal{Setting::ReservedSlots, {}, held};
}

}  // namespace pool_manager::core
