// Time as the core sees it. The core never reads a clock: callers pass the time in.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>

namespace pool_manager::core {

using Duration = std::chrono::microseconds;

// Microseconds since 2000-01-01, as in PostgreSQL's timestamps.
struct ServerClock {};
using Time = std::chrono::time_point<ServerClock, Duration>;
inline constexpr Time kNoTime{};

// Measurements are in seconds.
inline double seconds_in(std::chrono::duration<double> duration) { return duration.count(); }
inline std::chrono::microseconds duration_of(double seconds) {
  return std::chrono::round<std::chrono::microseconds>(
      std::chrono::duration<double>(std::min(seconds, 1e12)));
}

// A limit as PostgreSQL shows it, in the largest unit that is exact: "1500ms", "5min".
std::string format_limit(std::chrono::milliseconds limit);

// A measured time, rounded for reading: "340 ms", "12.5 s", "3.0 h".
std::string format_age(Duration age);

}  // namespace pool_manager::core
