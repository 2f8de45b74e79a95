// A histogram of durations up to half a minute, with 2^Detail buckets to each doubling.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "core/clock.h"

namespace pool_manager::core {

template <int Detail>
class Histogram {
 public:
  void add(std::int64_t microseconds) {
    const auto value = static_cast<std::uint64_t>(std::max<std::int64_t>(microseconds, 0));
    const int shift = std::bit_width(value | kSteps) - 1 - Detail;
    const auto bucket = static_cast<std::size_t>(shift) * kSteps + (value >> shift);
    ++counts_[std::min(bucket, counts_.size() - 1)];
  }

  Histogram& operator+=(const Histogram& other) {
    for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
    return *this;
  }

  [[nodiscard]] double count() const {
    return std::accumulate(counts_.begin(), counts_.end(), 0.0);
  }

  // In seconds; zero if empty.
  [[nodiscard]] double quantile(double share) const {
    double rank = share * count();
    for (int i = 0; i < static_cast<int>(counts_.size()); ++i) {
      const double here = counts_[i];
      if (here > 0 && rank <= here) {
        const int shift = std::max(i / kSteps - 1, 0);
        return std::ldexp(i - shift * kSteps + rank / here, shift) / 1e6;
      }
      rank -= here;
    }
    return 0;
  }

 private:
  static constexpr int kSteps = 1 << Detail;

  std::array<std::uint32_t, (26 - Detail) * kSteps> counts_{};
};

using Latencies = Histogram<2>;

// Waits in the max_active queue. No quantile exceeds the longest of them.
template <int Detail>
struct WaitsOf {
  Histogram<Detail> histogram;
  double longest = 0;  // seconds

  void add(Duration wait) {
    histogram.add(wait.count());
    longest = std::max(longest, seconds_in(wait));
  }

  WaitsOf& operator+=(const WaitsOf& other) {
    histogram += other.histogram;
    longest = std::max(longest, other.longest);
    return *this;
  }

  [[nodiscard]] double quantile(double share) const {
    return std::min(histogram.quantile(share), longest);
  }
};

using Waits = WaitsOf<0>;  // small enough for every row of the history

}  // namespace pool_manager::core
