#include "core/sizing/workload.h"

#include <algorithm>
#include <vector>

namespace pool_manager::core {
namespace {

using M = Measure;

// The longest that a client with work ready takes to send it, unless it is short of CPU.
constexpr double kLocalTurnaround = 150e-6;
constexpr double kRemoteTurnaround = 1e-3;
// The time and the CPU that it takes to wake a process on a machine with a core to spare.
constexpr double kWakeupLatency = 50e-6;
constexpr double kWakeupCpu = 25e-6;
// As the cores fill, a client that shares them serves its connections in batches, and its pauses
// grow by about this share. Taking out lateness takes some of the pause with it, which calls for
// more. A pooler's batches add about the same time to every pause, and save CPU by it. Unlike the
// rest of the model, these three are empirical allowances.
constexpr double kStretch = 0.3;
constexpr double kStretchWithoutLateness = 0.8;
constexpr double kStretchInPooler = 1e-3;  // seconds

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

bool lock_bound(const Load& load) { return load[M::lock_waiters] > 0.1 * load[M::busy]; }

// The share of the CPU time that was work. Each release of a row wakes all its waiters, for
// nothing; such a wake-up is taken to cost at most a third of one that brings a request.
double useful_cpu_share(const Load& load) {
  if (!lock_bound(load) || load[M::cpu] <= 0) return 1;
  const double needed = load[M::round_trips] + 2 * load[M::profiled];  // two for the commit
  const double futile = positive(load[M::wakeups] - needed);
  return std::max(1 - futile * kWakeupCpu / load[M::cpu], needed / (needed + futile / 3));
}

// Of m locks that are each held a share u of the time, m·u² have waiters, m·u²/(1 − u) in all.
// Both were sampled, which gives u and m. Holders cannot outnumber those who are not waiting, and
// each keeps its lock at least through its last request and its commit.
void fit_locks(const Load& load, Workload& w) {
  const double waiters = mean(load, M::lock_waiters);
  const double contended =
      std::clamp(mean(load, M::contended_locks), 0.01 * std::min(waiters, 1.0), waiters);
  const double running =
      std::max(mean(load, M::busy) - waiters - mean(load, M::latch_waiters), contended);
  const double held = std::max(1 - contended / waiters, contended / running);
  Demand& demand = w.demand;
  demand.locks = std::max(contended / (held * held), 1.0);
  const double least = w.commit + demand.cpu / std::max(w.round_trips, 1.0);
  demand.lock_share =
      std::min(std::max(demand.locks * held / running, least / demand.cycle()), 1.0);
}

// A client that shares a saturated machine answers late, more so the more connections it serves.
// Lateness is alike before every request, so it is about the typical pause. It is no more than the
// gap between transactions, or than one turn on the CPU for every open transaction. A pooler with a
// queue fills that gap itself, in one pass, whereas a pause passes through it twice.
double lateness(const Load& load, const Workload& w) {
  std::vector<double> pauses;
  for (int place = 0; place < kPausePlaces; ++place) {
    const Measure count = at_place(M::pause_count, place);
    if (load[count] > 0.05 * load[M::pause_count]) {
      pauses.push_back(load.per(at_place(M::pause_time, place), count));
    }
  }
  if (pauses.empty()) return 0;
  std::ranges::sort(pauses);
  const double one_turn_each = mean(load, M::busy) * load.per(M::cpu, M::round_trips);
  // Work that ends just after a turn waits for the next: half a turn more, on average.
  return std::min(1.5 * std::min(pauses[(pauses.size() - 1) / 2], one_turn_each),
                  (w.queues_in_pooler() ? 2 : 1) * each(load, M::between));
}

// The client's own work: what each pause has above `late`.
double think_time(const Load& load, double late) {
  double total = 0;
  for (int place = 0; place < kPausePlaces; ++place) {
    total += positive(each(load, at_place(M::pause_time, place)) -
                      late * each(load, at_place(M::pause_count, place)));
  }
  return total;
}

// How long a client that has work ready takes to start its next transaction.
double turnaround_of(const Load& load) {
  const double quick = each(load, M::quick_between);
  const double longest = each(load, M::local) > 0.5 ? kLocalTurnaround : kRemoteTurnaround;
  return quick <= longest ? quick : kWakeupLatency;
}

// Whether connections were hardly ever left unused, or a pooler saw clients wait for one.
bool is_saturated(const Load& load, const Workload& w) {
  if (load[M::pooler_seconds] > 0) return w.queues_in_pooler();
  if (w.logins > kChurn) return false;
  // A burst on open connections begins and ends with a second that is partly idle.
  if (mean(load, M::saturated_seconds) > 0.6) return true;
  const double unused = load.per(M::sessions, M::transactions) - load.per(M::hold, M::transactions);
  // Those who share a flush come back together, and then wait their turn in the client: on average
  // for half of the time that the machine is busy with the whole pool.
  const double in_batches = std::min(w.hold > 0 ? each(load, M::commit) / w.hold : 0, 1.0);
  const double batch_wait = 0.5 * in_batches * mean(load, M::machine_busy) * (w.hold + unused);
  return std::max(each(load, M::between), unused) <
         3 * turnaround_of(load) + 0.1 * w.hold + batch_wait;
}

// Commits share flushes. Connections that always have work fall into step with them, and each then
// waits as long as the unluckiest does now. On a full machine, though, slow commits are waiting for
// a core, and the flush itself shows in the quick ones: a commit waits for two at most.
double commit_time(const Load& load) {
  const double typical = each(load, M::commit);
  const double in_step = std::clamp(each(load, M::slow_commit), typical, 2 * typical);
  const double unhindered = std::min(typical, 2 * each(load, M::quick_commit));
  const double fullness = std::clamp((mean(load, M::machine_busy) - 0.7) / 0.15, 0.0, 1.0);
  return in_step + fullness * (unhindered - in_step);
}

double stretch_of(const Load& load, const Workload& w) {
  if (load[M::pooler_seconds] > 0) return kStretchInPooler * positive(w.round_trips - 1);
  return (w.backed_up ? kStretchWithoutLateness : kStretch) * each(load, M::local) * w.think;
}

void find_demand(const Load& load, Workload& w) {
  const double between = each(load, M::between);
  const double local = each(load, M::local);
  const bool crowded = mean(load, M::machine_busy) > 0.85 && local > 0.5;
  w.backed_up = crowded && w.sessions < 2.5 * w.rate * w.hold;
  w.think = think_time(load, w.backed_up ? lateness(load, w) : wakeup_wait(load));
  w.stretch = stretch_of(load, w);
  w.commit = commit_time(load);

  const double client_cpu = local * std::min({load.per(M::outside_cpu, M::transactions),
                                              w.parts.client + between, each(load, M::cpu)});
  const double handover = crowded ? kWakeupLatency * w.round_trips : turnaround_of(load);
  w.demand.cpu = (each(load, M::cpu) + client_cpu) * useful_cpu_share(load);
  w.demand.io = positive(w.parts.io - each(load, M::commit));
  w.demand.delay = w.think + w.commit + w.demand.io + w.parts.sleep + handover;
  if (lock_bound(load) && w.demand.cycle() > 0) fit_locks(load, w);
}

}  // namespace

Workload workload_of(const Load& load) {
  Workload w;
  w.rate = mean(load, M::transactions);
  w.sessions = mean(load, M::sessions);
  w.round_trips = each(load, M::round_trips);
  w.logins = load.per(M::logins, M::transactions);
  w.waiting = load.per(M::pooler_waiters, M::pooler_seconds);
  w.hold = positive(load.per(M::hold, M::transactions) - load.per(M::queued, M::transactions));
  const double turn = load.per(M::hold, M::transactions) + each(load, M::between);
  w.full_rate = std::max(w.rate, turn > 0 ? w.sessions / turn : 0);
  w.parts = split_hold(load, w.hold);
  w.saturated = is_saturated(load, w);
  find_demand(load, w);
  return w;
}

}  // namespace pool_manager::core
