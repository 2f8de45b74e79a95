// The server's connection slots, and the reservations in force.
#pragma once

#include "platform/postgres.h"

#include "core/slots/ledger.h"

namespace pool_manager {

void install_budget();

// max_connections less what PostgreSQL itself reserves.
int ordinary_slots();

// Both need the registry lock.
std::span<const core::Quota> reservations();

struct SlotUse {
  int sessions = 0;
  int unused_reservations = 0;
  std::optional<core::Refusal> refusal;
};
// Counts the open sessions, and says how a session with this claim would fare.
SlotUse count_slots(const core::Claim& newcomer = {});

}  // namespace pool_manager
