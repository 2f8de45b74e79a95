// The transactions that are holding a pool's connections now. The recommender learns of a
// transaction when it ends, and takes all of a pool's transactions to be alike, so it does not
// see a few that stay open while the rest wait for their connections.
#pragma once

#include <algorithm>

namespace pool_manager::core::pooler {

class Holders {
 public:
  static constexpr double kLong = 1;  // seconds

  // Each takes the age of an open transaction, in seconds.
  void add_resting(double age) { resting_ += age >= kLong ? 1 : 0; }  // not waiting for the server
  void add_running(double age) { running_ += age >= kLong ? 1 : 0; }
  void add_blocked(double age) {
    ++blocked_;
    blocked_seconds_ += age;
  }

  // Whether those who wait for locks are a slow minority of a pool that commits `rate` a second.
  // Connections for them then cost nothing, and let the others pass.
  [[nodiscard]] bool locks_are_aside(double rate) const {
    if (blocked_seconds_ <= 0) return false;
    const double passing = blocked_ / (blocked_seconds_ / blocked_);  // a second, by Little's law
    return passing <= kSlowLocks && 1.5 * passing <= rate;
  }

  // How many connections are lost to the pool's other work. Running transactions compete for the
  // server, so only `most_running` of them count.
  [[nodiscard]] int count(double rate, int most_running) const {
    return resting_ + std::min(running_, most_running) + (locks_are_aside(rate) ? blocked_ : 0);
  }

 private:
  // Every release wakes the waiters, which at this many a second costs next to nothing.
  static constexpr double kSlowLocks = 100;

  int resting_ = 0;
  int running_ = 0;
  int blocked_ = 0;
  double blocked_seconds_ = 0;
};

}  // namespace pool_manager::core::pooler
