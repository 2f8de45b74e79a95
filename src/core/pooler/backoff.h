// When to start a process again that keeps ending.
#pragma once

#include <algorithm>
#include <chrono>

namespace pool_manager::core::pooler {

using Clock = std::chrono::steady_clock;

class Backoff {
 public:
  static constexpr Clock::duration kFirst = std::chrono::milliseconds(250);
  static constexpr Clock::duration kLongest = std::chrono::seconds(10);
  static constexpr Clock::duration kHealthyRun = std::chrono::seconds(30);

  [[nodiscard]] bool is_due(Clock::time_point now) const { return now >= due_; }

  void attempted(Clock::time_point now) { attempted_ = now; }

  void failed(Clock::time_point now) {
    if (now - attempted_ >= kHealthyRun) delay_ = {};
    due_ = now + delay_;
    delay_ = std::clamp(delay_ * 2, kFirst, kLongest);
  }

 private:
  Clock::time_point attempted_;
  Clock::time_point due_;
  Clock::duration delay_{};
};

}  // namespace pool_manager::core::pooler
