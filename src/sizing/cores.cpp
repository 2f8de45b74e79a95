#include "sizing/cores.h"

#include <sched.h>
#include <unistd.h>

#include "core/files.h"
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"

extern "C" {
#include "utils/guc.h"
}

namespace pool_manager {
namespace {

double configured_cores = 0;
int effective_disks = 1;

// A container can be resized while it runs, so an answer is kept only briefly.
const core::Cores& detected_cores() {
  static core::Cores detected;
  static std::chrono::steady_clock::time_point expires;
  const auto now = std::chrono::steady_clock::now();
  if (now >= expires) {
    detected = core::detect_cores(static_cast<int>(allowed_cpus().size()),
                                  static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)), core::read_file);
    expires = now + std::chrono::seconds(5);
  }
  return detected;
}

}  // namespace

void install_cores() {
  DefineCustomRealVariable("pool_manager.cores", "Cores that pool sizing counts on.",
                           "0 takes them from the cgroup quota and the CPU affinity.",
                           &configured_cores, 0, 0, 8192, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("pool_manager.effective_disks",
                          "Disks that can serve the data directory at the same time.", nullptr,
                          &effective_disks, 1, 1, 1024, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
}

core::Cores cores() {
  return configured_cores > 0 ? core::Cores{configured_cores, "pool_manager.cores"}
                              : detected_cores();
}

core::Hardware hardware() { return {cores().count, static_cast<double>(effective_disks)}; }

std::vector<int> allowed_cpus() {
  std::array<cpu_set_t, 8> mask{};  // the kernel refuses a mask smaller than its own
  sched_getaffinity(PostmasterPid, sizeof mask, mask.data());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < static_cast<int>(mask.size()) * CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

SQL_FUNCTION(cores) {
  const auto& found = make_owned([] { return cores(); });
  Rows(fcinfo).add(found.count, found.source.c_str());
  return Rows::done();
}

}  // namespace pool_manager
