// Decides when a holder has waited so long on something else that its place goes to a waiter.
#pragma once

#include <cstdint>

#include "core/clock.h"

namespace pool_manager::core {

enum class Stall : uint8_t {
  None,
  Client,   // its own client, or a lock that only a client of the same queue can release
  Outside,  // another program or connection, which may itself be waiting in this queue
};

class StallWatch {
 public:
  // Longer than the pauses between the statements of a healthy transaction.
  static constexpr Duration kClientGrace = std::chrono::milliseconds(100);
  static constexpr Duration kOutsideGrace = std::chrono::milliseconds(10);

  // Takes one look at the session, and says whether its grace is over. `step` is the serial of
  // its statement or pause, and `since` the start of the stall, if that is known.
  bool observe(Stall stall, uint64_t step, Time since, Time now) {
    // Of the time between two distant looks, nothing is known.
    const bool continues =
        stall == stall_ && step == step_ && now >= seen_ && now - seen_ <= 10 * kClientGrace;
    if (!continues) since_ = now;
    if (since != kNoTime) since_ = since;
    stall_ = stall;
    step_ = step;
    seen_ = now;
    return stall != Stall::None &&
           now - since_ >= (stall == Stall::Client ? kClientGrace : kOutsideGrace);
  }

 private:
  Stall stall_ = Stall::None;
  uint64_t step_ = 0;
  Time since_;
  Time seen_;
};

}  // namespace pool_manager::core
