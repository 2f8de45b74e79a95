// A histogram of durations, four buckets to each doubling.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace pool_manager::core {

class Latencies {
 public:
  void add(std::int64_t microseconds) {
    const auto value = static_cast<std::uint64_t>(std::max<std::int64_t>(microseconds, 0));
    const int shift = 61 - __builtin_clzll(value | 4);
    const auto bucket = static_cast<std::size_t>(shift) * 4 + (value >> shift);
    ++counts_[std::min(bucket, counts_.size() - 1)];
  }

  Latencies& operator+=(const Latencies& other) {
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
        const int shift = std::max(i / 4 - 1, 0);
        return std::ldexp(i - shift * 4 + rank / here, shift) / 1e6;
      }
      rank -= here;
    }
    return 0;
  }

 private:
  std::array<std::uint32_t, 96> counts_{};  // up to half a minute
};

}  // namespace pool_manager::core
