#include "core/sizing/cores.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <sstream>

namespace pool_manager::core {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

bool lists_cpu(const std::string& controllers) {
  return ("," + controllers + ",").contains(",cpu,");
}

// A mounted cgroup hierarchy that can hold a CPU quota.
struct Mount {
  bool unified;
  std::string root;  // the cgroup that appears at `directory`
  std::string directory;
};

std::vector<Mount> cpu_mounts(const std::string& mountinfo) {
  std::vector<Mount> mounts;
  for (const auto& line : split(mountinfo, '\n')) {
    const auto fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    const bool unified = dash[1] == "cgroup2";
    if (unified || (dash[1] == "cgroup" && lists_cpu(dash[3]))) {
      mounts.push_back({unified, fields[3], fields[4]});
    }
  }
  return mounts;
}

// The process's cgroup as a path below the mount; empty for the mount itself.
std::string own_cgroup(const std::string& memberships, const Mount& mount) {
  for (const auto& line : split(memberships, '\n')) {
    const auto first = line.find(':');
    const auto second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const auto controllers = line.substr(first + 1, second - first - 1);
    if (mount.unified ? !controllers.empty() : !lists_cpu(controllers)) continue;
    const auto path = line.substr(second + 1);
    if (mount.root == "/") return path == "/" ? "" : path;
    return path.starts_with(mount.root + "/") ? path.substr(mount.root.size()) : "";
  }
  return "";
}

std::optional<Cores> quota_in(const std::string& directory, bool unified, const FileReader& read) {
  const auto file = directory + (unified ? "/cpu.max" : "/cpu.cfs_quota_us");
  std::istringstream text(read(file) + " " +
                          (unified ? "" : read(directory + "/cpu.cfs_period_us")));
  double quota = 0;
  double period = 0;
  if (!(text >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return Cores{quota / period, "cgroup quota in " + file};
}

}  // namespace

Cores detect_cores(int allowed, int online, const FileReader& read) {
  Cores least = allowed > 0 && allowed < online
                    ? Cores{static_cast<double>(allowed), "CPU affinity"}
                    : Cores{static_cast<double>(std::max(online, 1)), "online CPUs"};
  const auto memberships = read("/proc/self/cgroup");
  for (const auto& mount : cpu_mounts(read("/proc/self/mountinfo"))) {
    for (auto path = own_cgroup(memberships, mount);; path.erase(path.rfind('/'))) {
      const auto quota = quota_in(mount.directory + path, mount.unified, read);
      if (quota && quota->count < least.count) least = *quota;
      if (!path.contains('/')) break;
    }
  }
  return least;
}

CpuTicks cpu_ticks(const std::string& proc_stat, const std::vector<int>& cpus) {
  CpuTicks ticks;
  for (const auto& line : split(proc_stat, '\n')) {
    if (!line.starts_with("cpu")) break;
    if (line.starts_with("cpu ")) continue;
    std::istringstream fields(line.substr(3));
    int cpu = -1;
    std::array<double, 7> spent{};  // user, nice, system, idle, iowait, irq, softirq
    fields >> cpu;
    for (double& value : spent) fields >> value;
    if (!std::ranges::binary_search(cpus, cpu)) continue;
    const double total = std::accumulate(spent.begin(), spent.end(), 0.0);
    ticks.total += total;
    ticks.busy += total - spent[3] - spent[4];
  }
  return ticks;
}

}  // namespace pool_manager::core
