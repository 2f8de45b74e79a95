// Records of measurements that add up.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/clock.h"
#include "core/policy/catalog.h"

namespace pool_manager::core {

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
