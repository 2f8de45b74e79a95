// What has happened in one queue. Fixed in size, for shared memory.
#pragma once

#include <array>
#include <optional>

#include "core/clock.h"
#include "core/latencies.h"

namespace pool_manager::core {

class WaitStats {
 public:
  // Percentiles cover the current period and the one before it.
  static constexpr Duration kPeriod = std::chrono::minutes(5);

  uint64_t waited = 0;
  uint64_t timed_out = 0;
  uint64_t lent = 0;        // places taken from a stalled holder
  uint64_t over_limit = 0;  // waiters let in because they blocked someone
  Duration wait_time{};

  void record(Duration wait, Time now) {
    waited += 1;
    wait_time += wait;
    const int64_t number = period_at(now);
    Period& period = periods_[number % 2];
    if (period.number != number) period = {number, {}};
    period.waits.add(wait);
  }

  // Nothing if nobody has waited lately.
  [[nodiscard]] std::optional<Duration> percentile(double share, Time now) const {
    WaitsOf<2> waits;
    for (const Period& period : periods_) {
      if (period.number + 1 >= period_at(now)) waits += period.waits;
    }
    if (waits.histogram.count() == 0) return std::nullopt;
    return duration_of(waits.quantile(share));
  }

 private:
  struct Period {
    int64_t number = 0;
    WaitsOf<2> waits;
  };

  static int64_t period_at(Time now) { return std::abs(now.time_since_epoch() / kPeriod); }

  std::array<Period, 2> periods_{};
};

}  // namespace pool_manager::core
