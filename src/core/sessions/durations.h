// How long things took, in buckets whose edges are the limits that people choose.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "core/clock.h"

namespace pool_manager::core {

// Shared by all sessions of a pool. Short durations, which are nearly all, cost one comparison.
class Durations {
 public:
  static constexpr std::array<int64_t, 40> kEdgeMilliseconds{
      10,        20,        25,        30,        50,         100,        150,        200,
      250,       300,       400,       500,       750,        1000,       1500,       2000,
      2500,      3000,      4000,      5000,      10'000,     15'000,     20'000,     30'000,
      45'000,    60'000,    90'000,    120'000,   180'000,    300'000,    600'000,    900'000,
      1'200'000, 1'800'000, 3'600'000, 7'200'000, 14'400'000, 28'800'000, 43'200'000, 86'400'000};
  static constexpr Duration kShortest = std::chrono::milliseconds(kEdgeMilliseconds.front());

  // How many took at least a limit. The two agree when the limit is an edge.
  struct Count {
    uint64_t at_least = 0;
    uint64_t at_most = 0;
  };

  void record(Duration duration) {
    if (duration < kShortest) return;
    counts_[bucket_of(duration)].fetch_add(1, std::memory_order_relaxed);
    Duration seen = longest_.load(std::memory_order_relaxed);
    while (duration > seen && !longest_.compare_exchange_weak(seen, duration)) {
    }
  }

  // `limit` is at least kShortest.
  [[nodiscard]] Count reaching(Duration limit) const {
    if (limit > longest()) return {};
    const size_t first = bucket_of(limit);
    Count count;
    for (size_t i = first; i < counts_.size(); ++i) count.at_most += counts_[i].load();
    const bool on_edge = limit == std::chrono::milliseconds(kEdgeMilliseconds[first]);
    // The longest one is known to have reached the limit.
    count.at_least =
        on_edge ? count.at_most : std::max<uint64_t>(1, count.at_most - counts_[first].load());
    return count;
  }

  [[nodiscard]] Duration longest() const { return longest_.load(); }

  void reset() {
    longest_ = Duration::zero();
    for (auto& count : counts_) count = 0;
  }

 private:
  static size_t bucket_of(Duration duration) {
    const auto* above = std::ranges::upper_bound(kEdgeMilliseconds, duration.count() / 1000);
    return above - kEdgeMilliseconds.begin() - 1;
  }

  std::array<std::atomic<uint64_t>, kEdgeMilliseconds.size()> counts_{};
  std::atomic<Duration> longest_{};
};

}  // namespace pool_manager::core
