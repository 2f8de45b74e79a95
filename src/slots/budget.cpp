#include "slots/budget.h"

#include "platform/compat.h"
#include "platform/guard.h"
#include "policy/publish.h"
#include "sessions/registry.h"

namespace pool_manager {
namespace {

// More reservations than slots could never be kept, so MaxConnections of them are enough.
core::Quota* reserved = nullptr;
size_t* reserved_count = nullptr;

void publish_reservations(const core::Catalog& catalog) {
  guarded([&] {
    size_t count = 0;
    for (const core::Quota& quota : core::quotas_in(catalog)) {
      const bool has_room = count < static_cast<size_t>(MaxConnections);
      if (quota.reserved > 0 && catalog.server.enabled && has_room) reserved[count++] = quota;
    }
    *reserved_count = count;
  });
}

}  // namespace

void install_budget() {
  request_shared<reserved>("pool_manager reservations", MaxConnections);
  request_shared<reserved_count>("pool_manager reservation count");
  on_policy_published.add(publish_reservations);
}

int ordinary_slots() { return MaxConnections - compat::server_reserved_slots(); }

std::span<const core::Quota> reservations() { return {reserved, *reserved_count}; }

SlotUse count_slots(const core::Claim& newcomer) {
  return guarded([&] {
    core::Ledger ledger(reservations(), newcomer);
    SlotUse use;
    for_each_slot([&](int slot) {
      use.sessions += 1;
      if (activities[slot].has_quotas) ledger.count(identities[slot].claim);
    });
    use.unused_reservations = ledger.unused_reservations();
    use.refusal = ledger.admit(ordinary_slots() - use.sessions);
    return use;
  });
}

}  // namespace pool_manager
