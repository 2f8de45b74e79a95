#include "core/sizing/workload.h"

#include <algorithm>

namespace pool_manager::core {
namespace {

using M = Measure;

// No client that has work ready takes longer than this to send it, unless it is short of CPU.
constexpr double kLongestTurnaround = 0.001;

double each(const Load& load, Measure amount) { return load.per(amount, M::profiled); }
double mean(const Load& load, Measure amount) { return load.per(amount, M::seconds); }
double positive(double value) { return std::max(value, 0.0); }

// How long a backend that has been woken waits for a core.
double wakeup_wait(const Load& load) { return load.per(M::run_queue, M::wakeups); }

// Client, CPU and commit time are measured. The rest of the time in the server was spent waiting
// for a core or asleep, and the samples tell on what.
HoldTime split_hold(const Load& load, double hold) {
  const double in_server =
      positive(each(load, M::in_server) - load.per(M::queued, M::transactions));
  HoldTime parts;
  parts.client = each(load, M::in_client);
  parts.cpu = std::min(each(load, M::cpu), in_server);
  const double commit = std::min(each(load, M::commit), in_server - parts.cpu);
  const double rest = in_server - parts.cpu - commit;

  // The wake-up by each request falls into the client's time.
  const double for_core =
      positive(each(load, M::run_queue) - each(load, M::round_trips) * wakeup_wait(load));
  const double locked = load[M::lock_waiters] + load[M::latch_waiters];
  const double seen_asleep = locked + load[M::io_waiters] + load[M::sleepers];
  const double asleep =
      seen_asleep > 0 ? std::min(positive(rest - for_core), 2 * seen_asleep / load[M::transactions])
                      : 0;
  const double per_sample = seen_asleep > 0 ? asleep / seen_asleep : 0;
  parts.lock = per_sample * locked;
  parts.io = per_sample * load[M::io_waiters];
  parts.sleep = per_sample * load[M::sleepers];
  parts.run_queue = rest - asleep;
  parts.io += commit;

  const double measured = in_server + parts.client;
  for (double* part :
       {&parts.cpu, &parts.run_queue, &parts.io, &parts.lock, &parts.sleep, &parts.client}) {
    *part *= measured > 0 ? hold / measured : 0;
  }
  return parts;
}

// Of m locks that are each held a share u of the time, m·u² have waiters, m·u²/(1 − u) in all.
// Both were sampled, which gives u and m; and holders cannot outnumber those who are not waiting.
void fit_locks(const Load& load, double busy, Demand& demand) {
  const double waiters = mean(load, M::lock_waiters);
  const double contended = std::min(mean(load, M::contended_locks), waiters);
  if (contended <= 0 || waiters < 0.1 * busy) return;
  const double running = std::max(busy - waiters, contended);
  const double held = std::max(1 - contended / waiters, contended / running);
  demand.locks = std::max(contended / (held * held), 1.0);
  demand.lock_share = std::min(demand.locks * held / running, 1.0);
}

// A client on a machine that is short of CPU answers late, more so the more connections it has.
// That lateness is alike before every request, so the gap between transactions shows it, and what
// stands out above it is the client's own work. So is whatever even the quickest transactions take.
double think_time(const Load& load, double lateness) {
  const double gaps = positive(each(load, M::round_trips) - 1);
  const double observed = each(load, M::in_client);
  const double late = gaps * std::min(lateness, gaps > 0 ? observed / gaps : 0);
  const double above = observed - late;
  return std::max(above > late ? above : 0, std::min(each(load, M::quick_in_client), above));
}

}  // namespace

Workload workload_of(const Load& load) {
  Workload w;
  w.rate = mean(load, M::transactions);
  w.sessions = mean(load, M::sessions);
  w.logins = load.per(M::logins, M::transactions);
  w.waiting = load.per(M::pooler_waiters, M::pooler_seconds);
  w.hold = positive(load.per(M::hold, M::transactions) - load.per(M::queued, M::transactions));
  w.parts = split_hold(load, w.hold);

  const double between = each(load, M::between);
  const double turnaround = std::min({each(load, M::quick_between), between, kLongestTurnaround});
  const double local = each(load, M::local);
  const bool crowded = mean(load, M::machine_busy) > 0.85 && local > 0.5;
  const double unused = load.per(M::sessions, M::transactions) - load.per(M::hold, M::transactions);
  const double spare = positive(std::max(between, unused) - 3 * turnaround);
  w.saturated = load[M::pooler_seconds] > 0 ? w.waiting >= 0.5 : spare < 0.1 * w.hold;

  const double client_cpu = local * std::min({load.per(M::outside_cpu, M::transactions),
                                              w.parts.client + between, each(load, M::cpu)});
  w.think = think_time(load, crowded && w.saturated ? between : wakeup_wait(load));
  w.commit = std::min(each(load, M::commit), 2 * each(load, M::quick_commit));
  w.demand.cpu = each(load, M::cpu) + client_cpu;
  w.demand.io = positive(w.parts.io - each(load, M::commit));
  w.demand.delay = w.think + w.commit + w.demand.io + w.parts.sleep + (crowded ? 0 : turnaround);
  fit_locks(load, w.rate * (w.hold + turnaround), w.demand);
  return w;
}

}  // namespace pool_manager::core
