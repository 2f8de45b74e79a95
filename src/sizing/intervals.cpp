#include "sizing/intervals.h"

#include "sessions/pools.h"
#include "worker/worker.h"

namespace pool_manager {
namespace {

constexpr Duration kInterval = std::chrono::seconds(1);
constexpr Duration kQueueKnownFor = std::chrono::seconds(3);

// A pool's totals at the end of the last interval. Shared, so that they outlast the worker.
struct Previous {
  uint64_t epoch = 0;
  core::Counters counters;
};

struct PoolerQueue {
  core::Scope pool;
  Time at;
  int waiting = 0;
  double longest_wait = 0;
};

Previous* previous = nullptr;
PoolerQueue* queues = nullptr;

// The worker's own.
std::span<Census> census;
int samples = 0;
bool census_is_old = false;  // an interval without a sample goes by the one before
Time started;

// Never below zero: totals fall for a moment between a reset and its callbacks.
core::Counters growth(const core::Counters& now, const core::Counters& before) {
  core::Counters grown;
  for (size_t i = 0; i < core::kCounterCount; ++i) {
    const auto counter = static_cast<core::Counter>(i);
    grown[counter] = now[counter] - std::min(before[counter], now[counter]);
  }
  return grown;
}

// A pool that gives up its entry takes its whole past into "other". So "other" gets what the sum
// of all entries grew by, less what the named pools account for.
void count_growth(std::span<PoolTotals> totals, std::span<PoolInterval> pools) {
  core::Counters all;
  core::Counters explained;
  for (size_t i = 0; i < totals.size(); ++i) {
    all += totals[i].counters;
    explained += previous[i].counters;
    if (i != kOtherPool) {
      const bool same = previous[i].epoch == totals[i].epoch;
      pools[i].counts =
          same ? growth(totals[i].counters, previous[i].counters) : totals[i].counters;
      explained += pools[i].counts;
    }
    previous[i] = {totals[i].epoch, totals[i].counters};
  }
  pools[kOtherPool].counts = growth(all, explained);
}

void add_pooler_queue(PoolInterval& pool, Time now) {
  for (int i = 0; i < pool_capacity() && queues[i].at != kNoTime; ++i) {
    if (!(queues[i].pool == pool.id) || now - queues[i].at > kQueueKnownFor) continue;
    pool.has_pooler = true;
    pool.pooler_waiting = queues[i].waiting;
    pool.pooler_longest_wait = queues[i].longest_wait;
  }
}

void close_interval(Time now) {
  const double seconds = core::seconds_in(now - started);
  const std::span<PoolTotals> totals = read_pools();
  const auto pools = allocate<PoolInterval>(totals.size());
  count_growth(totals, pools);
  size_t used = 0;
  for (size_t i = 0; i < totals.size(); ++i) {
    if (!totals[i].in_use()) continue;
    PoolInterval& pool = pools[used++] = pools[i];
    pool.pool = static_cast<int>(i);
    pool.id = totals[i].scope;
    pool.session_seconds = census[i].sums;
    for (double& value : pool.session_seconds.values) value *= seconds / samples;
    pool.peak_sessions = census[i].peak_sessions;
    add_pooler_queue(pool, now);
  }
  on_interval({to_unix(now), seconds, pools.first(used)});
}

void finish_interval(Time now) {
  if (now > started && samples > 0) {
    with_lock(measurement_lock, LW_EXCLUSIVE, [&] { close_interval(now); });
  }
  started = now;
  census_is_old = true;
}

void sample(std::span<const Session> sessions) {
  if (std::exchange(census_is_old, false)) {
    std::ranges::fill(census, Census{});
    samples = 0;
  }
  take_census(sessions, census);
  samples += 1;
}

void follow_tick(Tick& tick) {
  if (tick.sampled) sample(tick.sessions);
  if (tick.regular && std::chrono::abs(tick.now - started) > kInterval - kTickInterval / 2)
    finish_interval(tick.now);
}

void reset_measurements() {
  with_lock(measurement_lock, LW_EXCLUSIVE, [] {
    std::fill_n(previous, pool_capacity(), Previous{});
    on_measurements_reset();
  });
}

}  // namespace

void install_intervals() {
  request_shared<previous>("pool_manager previous totals", pool_capacity());
  request_shared<queues>("pool_manager pooler queues", pool_capacity());
  request_lock("pool_manager_measurements", &measurement_lock);
  on_worker_start.add([] {
    census = allocate<Census>(pool_capacity(), TopMemoryContext);
    started = current_time();
  });
  on_worker_tick.add(follow_tick);
  on_worker_stop.add([] {
    samples = std::max(samples, 1);
    finish_interval(current_time());
  });
  on_reset_stats.add(reset_measurements);
}

void note_pooler_queue(core::Scope pool, int waiting, double longest_wait_seconds) {
  with_lock(measurement_lock, LW_EXCLUSIVE, [&] {
    // The pool's own entry, or else the one that was noted longest ago.
    auto* entry = std::min_element(queues, queues + pool_capacity(), [&](auto& a, auto& b) {
      return !(b.pool == pool) && (a.pool == pool || a.at < b.at);
    });
    *entry = {pool, current_time(), waiting, longest_wait_seconds};
  });
}

}  // namespace pool_manager
