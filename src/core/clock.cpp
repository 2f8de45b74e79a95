#include "core/clock.h"

#include <array>
#include <cstdint>

namespace pool_manager::core {
namespace {

struct Unit {
  const char* name;
  int64_t milliseconds;
};
constexpr std::array<Unit, 4> kUnits{
    {{"d", 86'400'000}, {"h", 3'600'000}, {"min", 60'000}, {"s", 1000}}};

}  // namespace

std::string format_limit(std::chrono::milliseconds limit) {
  if (limit.count() == 0) return "0";
  for (const Unit& unit : kUnits) {
    if (limit.count() % unit.milliseconds == 0) {
      return std::to_string(limit.count() / unit.milliseconds) + unit.name;
    }
  }
  return std::to_string(limit.count()) + "ms";
}

std::string format_age(Duration age) {
  const int64_t milliseconds = age.count() / 1000;
  for (const Unit& unit : kUnits) {
    if (milliseconds >= unit.milliseconds) {
      const int64_t tenths = milliseconds * 10 / unit.milliseconds;
      return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + " " + unit.name;
    }
  }
  return std::to_string(milliseconds) + " ms";
}

}  // namespace pool_manager::core
