#include "core/sizing/model.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pool_manager::core {
namespace {

// The part of its hold time that a lock's holder has left when a waiter arrives: 1/2 if hold times
// are constant, 1 if they are exponential.
constexpr double kResidualHold = 0.65;

template <typename Function>
double interpolated(double x, Function at) {
  const int below = static_cast<int>(x);
  const double low = at(below);
  return x > below ? low + (x - below) * (at(below + 1) - low) : low;
}

}  // namespace

Model::Model(const Demand& demand, const Hardware& hardware)
    : demand_(demand), hardware_(hardware) {
  demand_.cpu = std::max(demand_.cpu, 1e-7);
  demand_.delay = std::max(demand_.delay, 1e-9);
  if (demand_.locks > 0 && demand_.lock_share > 0) analyse_locks();
}

double Model::ceiling_of(Bottleneck bottleneck) const {
  const auto rate = [](double servers, double each) {
    return servers > 0 && each > 0 ? servers / each : std::numeric_limits<double>::infinity();
  };
  if (bottleneck == Bottleneck::cpu) return hardware_.cores / demand_.cpu;
  if (bottleneck == Bottleneck::disks) return rate(hardware_.disks * kRequestsPerDisk, demand_.io);
  return rate(running_.empty() ? 0 : running_.back(), demand_.cycle());
}

Bottleneck Model::bottleneck() const {
  return std::min({Bottleneck::cpu, Bottleneck::locks, Bottleneck::disks},
                  [this](auto a, auto b) { return ceiling_of(a) < ceiling_of(b); });
}

double Model::ceiling() const {
  const double least = ceiling_of(bottleneck());
  return running_.empty() ? least : std::min(least, unlocked_throughput(running_.back()));
}

double Model::unlocked_throughput(double connections) const {
  return interpolated(connections, [this](int n) {
    // The finite-source queue M/M/c//N, from the balance between k and k + 1 on the cores.
    double weight = 1;
    double served = 0;
    for (int k = 1; k <= n; ++k) {
      const double rate = std::min<double>(k, hardware_.cores) / demand_.cpu;
      weight *= (n - k + 1) / demand_.delay / rate;
      served = (served + weight * rate) / (1 + weight);
      weight /= 1 + weight;  // normalised at each step, or the weights overflow
    }
    return served;
  });
}

// Mean value analysis of the hot locks alone, with a transaction's own time as the unit. A lock is
// held while its holder uses the rest of the network, so locks only decide how many get that far.
void Model::analyse_locks() {
  const double free = 1 - demand_.lock_share;
  const double waiter_cost = std::min(kCostOfAWaiter / demand_.cycle(), 0.1 * demand_.lock_share);
  double in_use = 0;   // at each lock, with one connection fewer
  double waiters = 0;  // likewise
  running_ = {0};
  for (int n = 1; n <= kLargest; ++n) {
    const double hold = demand_.lock_share + waiters * waiter_cost;
    const double wait = hold * (waiters + in_use * kResidualHold);
    const double running = std::min(n / (free + hold + wait), demand_.locks / hold);
    if (running <= running_.back()) return;
    running_.push_back(running);
    in_use = running * hold / demand_.locks;
    waiters = std::max((n - running * free) / demand_.locks - in_use, 0.0);
  }
}

double Model::throughput(double connections) const {
  const auto running = [this](int n) {
    return running_.empty() ? n : running_[std::min<std::size_t>(n, running_.size() - 1)];
  };
  return std::min(unlocked_throughput(interpolated(connections, running)),
                  ceiling_of(bottleneck()));
}

double Model::connections_for(double rate) const {
  double high = 1;
  while (high < kLargest && throughput(high) < rate) high *= 2;
  double low = 0;
  for (int step = 0; step < 16; ++step) {
    const double middle = (low + high) / 2;
    (throughput(middle) < rate ? low : high) = middle;
  }
  return std::min<double>(high, kLargest);
}

int connections_for_arrivals(double busy, double share) {
  double blocked = 1;  // Erlang B
  for (int n = 1; n < Model::kLargest; ++n) {
    blocked = busy * blocked / (n + busy * blocked);
    if (n > busy && n * blocked / (n - busy * (1 - blocked)) <= share) return n;
  }
  return Model::kLargest;
}

}  // namespace pool_manager::core
