// Slot arithmetic. Use is counted afresh from the open sessions, so there is no counter to leak.
#pragma once

#include "core/slots/quota.h"

namespace pool_manager::core {

struct Refusal {
  Setting rule;  // MaxSlots or ReservedSlots
  Scope scope;   // whose cap was reached
  int limit;     // that cap, or the slots held for others
};

class Ledger {
 public:
  // Tracks the reservations and the quotas of a would-be session. Call count() for each open one.
  Ledger(std::span<const Quota> reservations, const Claim& newcomer);
  void count(const Claim& session);

  // Reserved slots that their owners do not use yet.
  [[nodiscard]] int unused_reservations() const;
  // `free_slots` are those that an ordinary role could take.
  [[nodiscard]] std::optional<Refusal> admit(int free_slots) const;

 private:
  [[nodiscard]] bool newcomer_has_reservation() const;
  [[nodiscard]] int unused(const Quota& reservation) const;

  std::span<const Quota> reservations_;
  Claim newcomer_;
  std::map<Scope, int> in_use_;
};

}  // namespace pool_manager::core
