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
}

double Model::ceiling_of(Bottleneck bottleneck) const {
  const auto rate = [](double servers, double each) {
    return servers > 0 && each > 0 ? servers / each : std::numeric_limits<double>::infinity();
  };
  if (bottleneck == Bottleneck::cpu) return hardware_.cores / demand_.cpu;
  if (bottleneck == Bottleneck::disks) return rate(hardware_.disks * kRequestsPerDisk, demand_.io);
  return rate(demand_.locks, demand_.lock_share * demand_.cycle());
}

Bottleneck Model::bottleneck() const {
  return std::min({Bottleneck::cpu, Bottleneck::locks, Bottleneck::disks},
                  [this](auto a, auto b) { return ceiling_of(a) < ceiling_of(b); });
}

double Model::ceiling() const { return ceiling_of(bottleneck()); }

// The finite-source queue M/M/c//N, from the balance between k and k + 1 connections on the cores.
double Model::unlocked_throughput(int connections) const {
  double weight = 1;
  double total = 1;
  double served = 0;
  for (int k = 1; k <= connections; ++k) {
    const double rate = std::min<double>(k, hardware_.cores) / demand_.cpu;
    weight *= (connections - k + 1) / demand_.delay / rate;
    total += weight;
    served = (served + weight * rate) / total;
    weight /= total;  // normalised at each step, or the weights overflow
    total = 1;
  }
  return served;
}

// Mean value analysis of the hot locks alone, with a transaction's own time as the unit. A lock is
// held while its holder uses the rest of the network, so locks only decide how many get that far.
double Model::not_waiting(int connections) {
  if (demand_.locks <= 0) return connections;
  const double share = demand_.lock_share;
  while (static_cast<int>(not_waiting_.size()) <= connections) {
    const double held = std::min(not_waiting_.back() * share / demand_.locks, 1.0);
    const double wait = share * std::max(at_each_lock_ - held * (1 - kResidualHold), 0.0);
    const auto size = static_cast<double>(not_waiting_.size());
    const double running = std::min(size / (1 + wait), demand_.locks / share);
    at_each_lock_ = (size - running * (1 - share)) / demand_.locks;
    not_waiting_.push_back(running);
  }
  return not_waiting_[connections];
}

double Model::throughput(double connections) {
  const double running = interpolated(connections, [this](int n) { return not_waiting(n); });
  return std::min(interpolated(running, [this](int n) { return unlocked_throughput(n); }),
                  ceiling());
}

double Model::connections_for(double rate) {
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
