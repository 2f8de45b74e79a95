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

  // A surplus that harms no one takes this many times as long to go, so that a load which comes and
  // goes finds its connections open.
  static constexpr int kLeniency = 8;

  struct Sample {
    int target = 0;
    bool has_queue = false;
    bool surplus_harms = false;  // the server is at its limit, or another pool lacks connections
  };

  // Takes one sample and returns the size to use from now on. Growing needs a queue in two samples
  // close together, and goes by the lower of their targets. Shrinking needs a clearly lower target
  // in every sample for a while, and that while doubles each time a shrink had to be taken back.
  int next_size(Clock::time_point now, int size, const Sample& sample);

 private:
  int grow(Clock::time_point now, int size, int target);
  int shrink(Clock::time_point now, int size, const Sample& sample);

  Clock::time_point last_surplus_;
  std::optional<Clock::time_point> last_step_;
  std::optional<Clock::time_point> last_shrink_;
  std::optional<Clock::time_point> last_queue_;
  int target_at_last_queue_ = 0;
  std::optional<Clock::duration> surplus_;  // how long it has lasted, with leniency
  int highest_target_ = 0;                  // in that time
  Clock::duration patience_ = kPatience;
};

}  // namespace pool_manager::core::pooler
