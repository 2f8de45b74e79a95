// How many cores the server may really use, and how busy they are.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace pool_manager::core {

struct Cores {
  double count = 1;
  std::string source;
};

// Returns a file's text, or nothing if it cannot be read.
using FileReader = std::function<std::string(const std::string& path)>;

// The least of the CPU affinity and of every quota on the process's cgroup and its ancestors.
Cores detect_cores(int allowed, int online, const FileReader& read);

// Clock ticks since boot, summed over some CPUs.
struct CpuTicks {
  double busy = 0;
  double total = 0;
};

// `cpus` is sorted.
CpuTicks cpu_ticks(const std::string& proc_stat, const std::vector<int>& cpus);

}  // namespace pool_manager::core
