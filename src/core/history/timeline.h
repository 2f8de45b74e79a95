// Activity per pool over time, in fixed memory. An all-zero Timeline is empty.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/history/tally.h"
#include "core/latencies.h"

namespace pool_manager::core {

// Times are seconds. Counts of sessions are multiplied by the seconds for which they held.
enum class Activity {
  transactions,
  statements,
  hold_time,
  client_time,
  logins,
  refusals,
  queue_time,
  sessions,
  active,
  idle,
  idle_in_transaction,
  lock_waiting,
  queued,
  pooler_seconds,  // for how long the pooler's queue was known
  pooler_waiting,
  // Of these the greatest value is kept, not the sum.
  peak_sessions,
  pooler_longest_wait,
  count
};

struct PoolActivity {
  Scope pool;
  Tally<Activity> activity;
  Waits waits{};
};

struct BucketHeader {
  std::int64_t start;  // Unix seconds
  double observed;     // seconds within the bucket for which the worker ran
  std::int32_t width;
  std::uint32_t used;
};

// The busiest pools of one span of time, and one more row for all others.
struct Bucket : BucketHeader {
  static constexpr std::uint32_t kPools = 64;
  std::array<PoolActivity, kPools + 1> rows;

  void add(const PoolActivity& row);
};

// Activity enters a fine bucket and moves to a coarse one an hour later, so nothing is held twice.
class Timeline {
 public:
  static constexpr std::int32_t kFineWidth = 10;
  static constexpr std::int32_t kCoarseWidth = 30 * 60;
  static constexpr std::int64_t kKept = std::int64_t{8} * 24 * 3600;

  // Adds what happened in the `seconds` before `now`.
  void record(std::int64_t now, double seconds, const std::vector<PoolActivity>& pools);

  // The buckets that have rows and end after `since`, oldest first.
  [[nodiscard]] std::vector<const Bucket*> buckets(std::int64_t since) const;

  void clear();
  [[nodiscard]] std::string save() const;
  void restore(std::string_view bytes);  // throws DamagedState

 private:
  Bucket& slot(std::int64_t at, std::int32_t width);
  void retire(const Bucket& fine);

  std::array<Bucket, 3600 / kFineWidth + 1> fine_;
  std::array<Bucket, kKept / kCoarseWidth> coarse_;
};

}  // namespace pool_manager::core
