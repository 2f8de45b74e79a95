// Running totals of a session or a pool.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace pool_manager::core {

enum class Counter : uint8_t {
  Transactions,
  Rollbacks,
  Statements,
  HoldMicros,               // from a transaction's first message until the connection is free again
  IdleInTransactionMicros,  // the part of the hold time spent waiting for the client
  QueuedMicros,             // the part of the hold time spent in the max_active queue
  Logins,
  Refusals,
};
inline constexpr size_t kCounterCount = 8;

class Counters {
 public:
  uint64_t& operator[](Counter counter) { return values_[static_cast<size_t>(counter)]; }
  uint64_t operator[](Counter counter) const { return values_[static_cast<size_t>(counter)]; }

  Counters& operator+=(const Counters& other) {
    for (size_t i = 0; i < kCounterCount; ++i) values_[i] += other.values_[i];
    return *this;
  }
  Counters& operator-=(const Counters& other) {
    for (size_t i = 0; i < kCounterCount; ++i) values_[i] -= other.values_[i];
    return *this;
  }

 private:
  std::array<uint64_t, kCounterCount> values_{};
};

}  // namespace pool_manager::core
