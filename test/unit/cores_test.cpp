#include "core/sizing/cores.h"

#include <gtest/gtest.h>

#include <map>

namespace pool_manager::core {
namespace {

using Files = std::map<std::string, std::string>;

Cores on_64_core_host(Files files, int allowed = 64) {
  return detect_cores(allowed, 64, [&](const std::string& path) { return files[path]; });
}

constexpr const char* kUnified = "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

TEST(Cores, WithoutLimitsAreTheOnlineCpus) {
  const auto cores = on_64_core_host({{"/proc/self/mountinfo", kUnified},
                                      {"/proc/self/cgroup", "0::/\n"},
                                      {"/sys/fs/cgroup/cpu.max", "max 100000\n"}});
  EXPECT_EQ(cores.count, 64);
  EXPECT_EQ(cores.source, "online CPUs");
}

TEST(Cores, AContainerQuotaBeatsTheHost) {
  const auto cores = on_64_core_host({{"/proc/self/mountinfo", kUnified},
                                      {"/proc/self/cgroup", "0::/\n"},
                                      {"/sys/fs/cgroup/cpu.max", "200000 100000\n"}});
  EXPECT_EQ(cores.count, 2);
  EXPECT_EQ(cores.source, "cgroup quota in /sys/fs/cgroup/cpu.max");
}

TEST(Cores, TheTightestAncestorCounts) {
  const auto cores = on_64_core_host({{"/proc/self/mountinfo", kUnified},
                                      {"/proc/self/cgroup", "0::/a/b/c\n"},
                                      {"/sys/fs/cgroup/a/b/c/cpu.max", "800000 100000\n"},
                                      {"/sys/fs/cgroup/a/b/cpu.max", "max 100000\n"},
                                      {"/sys/fs/cgroup/a/cpu.max", "75000 50000\n"}});
  EXPECT_EQ(cores.count, 1.5);
  EXPECT_EQ(cores.source, "cgroup quota in /sys/fs/cgroup/a/cpu.max");
}

TEST(Cores, VersionOneMountedAtTheContainersOwnGroup) {
  const auto cores =
      on_64_core_host({{"/proc/self/mountinfo",
                        "7 6 0:2 /docker/x /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                        "8 6 0:3 /docker/x /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"},
                       {"/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/x/db\n"},
                       {"/cg/cpu/db/cpu.cfs_quota_us", "300000\n"},
                       {"/cg/cpu/db/cpu.cfs_period_us", "100000\n"},
                       {"/cg/cpu/cpu.cfs_quota_us", "-1\n"},
                       {"/cg/cpu/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(cores.count, 3);
}

TEST(Cores, AffinityBeatsALooserQuota) {
  const auto cores = on_64_core_host(
      {{"/proc/self/mountinfo", kUnified}, {"/sys/fs/cgroup/cpu.max", "800000 100000\n"}}, 4);
  EXPECT_EQ(cores.count, 4);
  EXPECT_EQ(cores.source, "CPU affinity");
}

TEST(Cores, MalformedFilesAreIgnored) {
  EXPECT_EQ(on_64_core_host({{"/proc/self/mountinfo", std::string("- x\n\n") + kUnified},
                             {"/proc/self/cgroup", "nonsense\n0::relative\n"},
                             {"/sys/fs/cgroup/cpu.max", "100 0"}})
                .count,
            64);
}

TEST(CpuTicks, CountOnlyTheAllowedCpus) {
  const auto ticks = cpu_ticks(
      "cpu  9 9 9 9 9 9 9 9\ncpu0 100 0 0 0 0 0 0 0\ncpu1 10 1 2 50 20 3 4 7\nintr 1 2\n", {1});
  EXPECT_EQ(ticks.busy, 20);
  EXPECT_EQ(ticks.total, 90);
}

}  // namespace
}  // namespace pool_manager::core
