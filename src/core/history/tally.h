// Records of measurements that add up, and the name of the pool they belong to.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace pool_manager::core {

// Measurements are in seconds.
inline double seconds_in(std::chrono::duration<double> duration) { return duration.count(); }
inline std::chrono::microseconds duration_of(double seconds) {
  return std::chrono::round<std::chrono::microseconds>(
      std::chrono::duration<double>(std::min(seconds, 1e12)));
}

// A pool by the OIDs of its database and role, which outlast a restart. Zeros stand for "other".
struct PoolId {
  std::uint32_t database = 0;
  std::uint32_t role = 0;

  bool operator==(const PoolId& other) const {
    return database == other.database && role == other.role;
  }
};

// One number for each value of the enum `Field`, whose last value is `count`.
template <typename Field>
struct Tally {
  static constexpr auto size = static_cast<std::size_t>(Field::count);
  std::array<double, size> values{};

  double& operator[](Field field) { return values[static_cast<std::size_t>(field)]; }
  double operator[](Field field) const { return values[static_cast<std::size_t>(field)]; }

  Tally& operator+=(const Tally& other) {
    for (std::size_t i = 0; i < size; ++i) values[i] += other.values[i];
    return *this;
  }

  // Zero when there is nothing to divide by.
  [[nodiscard]] double per(Field amount, Field unit) const {
    return (*this)[unit] > 0 ? (*this)[amount] / (*this)[unit] : 0;
  }

  // Whether these could be measurements; also false for NaN.
  [[nodiscard]] bool plausible() const {
    return std::all_of(values.begin(), values.end(), [](double v) { return v >= 0 && v < 1e18; });
  }
};

}  // namespace pool_manager::core
