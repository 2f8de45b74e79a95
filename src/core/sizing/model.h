// A pool as a closed queueing network: each connection goes round the cores, the locks and the
// waits that other connections can overlap. Times are seconds per transaction.
#pragma once

#include <cmath>
#include <vector>

namespace pool_manager::core {

// What one transaction needs when nothing is in its way.
struct Demand {
  double cpu = 0;         // including that of a client on the same machine
  double delay = 0;       // client, commit, I/O and sleep: any number of connections overlap these
  double io = 0;          // the part of `delay` that occupies a disk
  double locks = 0;       // how many hot locks the transactions spread over; 0 for none
  double lock_share = 0;  // the share of its time for which a transaction holds one

  [[nodiscard]] double cycle() const { return cpu + delay; }
};

struct Hardware {
  double cores = 1;
  double disks = 1;

  // The usual starting point for a whole server, until there are measurements.
  [[nodiscard]] int rule_of_thumb() const { return static_cast<int>(std::ceil(2 * cores + disks)); }
};

enum class Bottleneck { cpu, locks, disks };

class Model {
 public:
  static constexpr int kLargest = 10000;  // no size beyond this is considered
  static constexpr double kRequestsPerDisk = 16;
  // Each waiter, woken in vain at every release, makes a lock's next holder keep it up to this much
  // longer.
  static constexpr double kCostOfAWaiter = 100e-6;

  Model(const Demand& demand, const Hardware& hardware);

  // Transactions per second from up to this many connections that always have work.
  [[nodiscard]] double throughput(double connections) const;

  // The throughput that no number of connections exceeds, and what sets it.
  [[nodiscard]] double ceiling() const;
  [[nodiscard]] Bottleneck bottleneck() const;

  // The number of connections, with its fraction, at which throughput reaches `rate`.
  [[nodiscard]] double connections_for(double rate) const;

 private:
  [[nodiscard]] double ceiling_of(Bottleneck bottleneck) const;
  [[nodiscard]] double unlocked_throughput(double connections) const;
  void analyse_locks();

  Demand demand_;
  Hardware hardware_;
  // How many of n connections are not waiting for a lock, up to the n at which that peaks.
  std::vector<double> running_;
};

// The fewest connections with which at most `share` of the arrivals wait, when `busy` are in use
// on average and arrivals are random (Erlang C).
int connections_for_arrivals(double busy, double share);

}  // namespace pool_manager::core
