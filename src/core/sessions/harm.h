// How much damage a transaction does while it waits on its client.
#pragma once

#include <string>

#include "core/sessions/reading.h"
#include "core/text.h"

namespace pool_manager::core {

struct Harm {
  int blocked_sessions = 0;
  int xmin_age = -1;  // transactions that vacuum cannot clean up after; -1 if it holds none back
  Duration transaction_age{};
  Duration idle_for{};
  State state = State::IdleInTransaction;
  Wait wait = Wait::ClientRead;

  // Sessions blocked count most, then vacuum held back, then age.
  [[nodiscard]] bool worse_than(const Harm& other) const;
  // "critical", "warning" or "notice".
  [[nodiscard]] const char* severity(Duration warn_after) const;
  [[nodiscard]] FixedText<256> reason() const;
};

}  // namespace pool_manager::core
