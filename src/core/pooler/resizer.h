// Moves one automatic pool towards the size it should have, in bounded steps and without swinging.
#pragma once

#include <optional>

#include "core/pooler/backoff.h"

namespace pool_manager::core::pooler {

class Resizer {
 public:
  // A step at most doubles the pool or takes a third off it.
  static constexpr Clock::duration kBetweenSteps = std::chrono::seconds(2);
  static constexpr Clock::duration kPatience = std::chrono::seconds(15);
  static constexpr Clock::duration kLongestPatience = std::chrono::minutes(16);

  // Takes one sample and returns the size to use from now on. Growing needs a queue in two samples
  // close together. Shrinking needs a clearly lower target in every sample for a while, and that
  // while doubles each time a shrink had to be taken back.
  int next_size(Clock::time_point now, int size, int target, bool has_queue);

 private:
  int grow(Clock::time_point now, int size, int target);
  int shrink(Clock::time_point now, int size, int target);

  std::optional<Clock::time_point> last_step_;
  std::optional<Clock::time_point> last_shrink_;
  std::optional<Clock::time_point> last_queue_;
  std::optional<Clock::time_point> surplus_since_;
  int highest_target_ = 0;  // since surplus_since_
  Clock::duration patience_ = kPatience;
};

}  // namespace pool_manager::core::pooler
