// Whether a PgBouncer process, which has a single thread, is using all of its core.
#pragma once

#include <optional>

#include "core/pooler/backoff.h"

namespace pool_manager::core::pooler {

class Saturation {
 public:
  static constexpr Clock::duration kShortestReading = std::chrono::milliseconds(900);
  static constexpr Clock::duration kLasting = std::chrono::seconds(10);

  // `cpu_time` is the total that the process has used.
  void note(Clock::time_point now, Clock::duration cpu_time) {
    if (read_at_ && now - *read_at_ < kShortestReading) return;
    const Clock::duration elapsed = now - read_at_.value_or(now);
    const bool full = (cpu_time - cpu_time_) * 10 >= elapsed * (is_full() ? 8 : 9);
    full_for_ = full ? full_for_ + elapsed : Clock::duration::zero();
    read_at_ = now;
    cpu_time_ = cpu_time;
  }

  // From 90% of a core, until it falls below 80%.
  [[nodiscard]] bool is_full() const { return full_for_ > Clock::duration::zero(); }
  [[nodiscard]] bool has_lasted() const { return full_for_ >= kLasting; }

 private:
  std::optional<Clock::time_point> read_at_;
  Clock::duration cpu_time_{};
  Clock::duration full_for_{};
};

}  // namespace pool_manager::core::pooler
