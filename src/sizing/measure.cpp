#include "sizing/measure.h"

#include "core/files.h"
#include "platform/guard.h"
#include "sessions/pools.h"
#include "sizing/cores.h"
#include "sizing/intervals.h"
#include "sizing/profile.h"

namespace pool_manager {
namespace {

using core::Counter;
using core::Measure;

// What a machine uses when it has nothing to do, which must not be charged to a few transactions.
constexpr double kBackgroundCores = 0.05;

core::Load load_of(const PoolInterval& pool, double seconds) {
  const auto& seen = pool.session_seconds;
  core::Load load;
  load[Measure::seconds] = seconds;
  load[Measure::transactions] = pool.count(Counter::Transactions);
  load[Measure::hold] = pool.seconds(Counter::HoldMicros);
  load[Measure::queued] = pool.seconds(Counter::QueuedMicros);
  load[Measure::logins] = pool.count(Counter::Logins);
  load[Measure::sessions] = seen[Doing::connected];
  load[Measure::busy] = seen[Doing::active] + seen[Doing::idle_in_transaction];
  load[Measure::lock_waiters] = seen[Doing::lock_wait];
  load[Measure::contended_locks] = seen[Doing::contended_locks];
  load[Measure::io_waiters] = seen[Doing::io_wait];
  load[Measure::sleepers] = seen[Doing::sleep];
  load[Measure::latch_waiters] = seen[Doing::latch_wait];
  load[Measure::pooler_seconds] = pool.has_pooler ? seconds : 0;
  load[Measure::pooler_waiters] = pool.pooler_waiting * seconds;
  if (load[Measure::sessions] + load[Measure::transactions] > 0) collect_profile(pool.pool, load);
  return load;
}

struct Machine {
  double busy_share = 0;
  double cpus = 0;
};

// Since the last call.
Machine read_machine() {
  static core::CpuTicks before;
  const auto cpus = allowed_cpus();
  const auto now = core::cpu_ticks(core::read_file("/proc/stat"), cpus);
  const auto [busy, total] = std::exchange(before, now);
  const double share = now.total > total ? (now.busy - busy) / (now.total - total) : 0;
  return {std::clamp(share, 0.0, 1.0), static_cast<double>(cpus.size())};
}

// Backends report late, so their CPU time in this interval follows from its transactions.
double cpu_of(const core::Load& load) {
  return load.per(Measure::cpu, Measure::profiled) * load[Measure::transactions];
}

void measure(const LastInterval& interval) {
  const auto loads = allocate<core::Load>(interval.pools.size());
  double sessions = 0;
  double backend_cpu = 0;
  double round_trips = 0;
  for (size_t i = 0; i < loads.size(); ++i) {
    loads[i] = load_of(interval.pools[i], interval.seconds);
    sessions += interval.pools[i].peak_sessions;
    backend_cpu += cpu_of(loads[i]);
    round_trips += loads[i][Measure::round_trips];
  }
  pace_profiles(static_cast<size_t>(sessions));

  const Machine machine = guarded(read_machine);
  const double busy = machine.busy_share * interval.seconds;
  const double outside =
      std::max(busy * machine.cpus - backend_cpu - kBackgroundCores * interval.seconds, 0.0);
  for (size_t i = 0; i < loads.size(); ++i) {
    if (interval.pools[i].pool == kOtherPool) continue;
    loads[i][Measure::machine_busy] = busy;
    // A client's work goes with the number of its requests.
    loads[i][Measure::outside_cpu] =
        outside * loads[i][Measure::round_trips] / std::max(round_trips, 1.0);
    guarded([&] { peaks->add(interval.pools[i].id, interval.end, loads[i]); });
  }
}

}  // namespace

void install_measure() {
  request_shared<peaks>("pool_manager peaks");
  on_interval.add(measure);
  on_measurements_reset.add([] { peaks->clear(); });
}

}  // namespace pool_manager
