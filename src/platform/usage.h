// Running totals that the kernel keeps for this process.
#pragma once

#include "platform/postgres.h"

#include <sys/resource.h>

namespace pool_manager {

struct Usage {
  double cpu = 0;  // seconds
  double sleeps = 0;
  double wakeups = 0;  // after a sleep, or after another process had taken the core
};

inline Usage read_usage() {
  rusage spent{};
  getrusage(RUSAGE_SELF, &spent);
  const auto seconds = [](timeval time) {
    return core::seconds_in(std::chrono::seconds(time.tv_sec) + Duration(time.tv_usec));
  };
  return {seconds(spent.ru_utime) + seconds(spent.ru_stime), static_cast<double>(spent.ru_nvcsw),
          static_cast<double>(spent.ru_nvcsw + spent.ru_nivcsw)};
}

}  // namespace pool_manager
