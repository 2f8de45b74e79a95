// The busiest stretch of each pool on each of the last days, in fixed memory. All zeros is empty.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/sizing/load.h"

namespace pool_manager::core {

struct Stretch {
  std::int64_t end = 0;  // Unix seconds
  Load load;
};

// What sizing knows about a pool.
struct Evidence {
  Stretch peak;
  double observed = 0;  // seconds that had traffic
  std::int64_t since = 0;
};

class PoolPeaks {
 public:
  static constexpr std::int64_t kDay = 24 * 3600;
  static constexpr std::int64_t kDays = 8;

  // `sample` covers about a second.
  void add(std::int64_t now, const Load& sample);

  // The stretch that kept most connections usefully busy, if there was enough traffic.
  [[nodiscard]] std::optional<Evidence> evidence(std::int64_t since) const;

  // The last few seconds, for a pooler that resizes as the load changes.
  [[nodiscard]] std::optional<Evidence> recent(std::int64_t now) const;

  [[nodiscard]] std::int64_t last_traffic() const { return all_.end; }
  void check() const;  // throws DamagedState

 private:
  struct Day {
    Stretch peak;
    double observed = 0;
    std::int64_t first = 0;
  };

  Day& day_of(std::int64_t now);
  void close_stretch();

  std::array<Day, kDays> days_;
  Stretch open_;
  Load lull_;       // samples without traffic, which join open_ if traffic resumes
  Stretch latest_;  // the last one closed
  Stretch all_;     // every sample with traffic, for a pool that never runs steadily
  Load fading_;     // each sample, with a weight that falls with its age
  double sessions_ = 0;
  std::int64_t unsteady_ = 0;  // samples in a row in which the pool changed
};

class Peaks {
 public:
  static constexpr std::uint64_t kPools = 256;

  struct Entry {
    Scope pool;
    PoolPeaks peaks;
  };

  // When the table is full, a new pool takes the place of one that has been quiet for an hour.
  void add(Scope pool, std::int64_t now, const Load& sample);

  [[nodiscard]] const Entry* begin() const { return entries_.data(); }
  [[nodiscard]] const Entry* end() const { return entries_.data() + used_; }

  void clear() { used_ = 0; }
  [[nodiscard]] std::string save() const;
  void restore(std::string_view bytes);  // throws DamagedState

 private:
  std::array<Entry, kPools> entries_;
  std::uint64_t used_ = 0;
};

}  // namespace pool_manager::core
