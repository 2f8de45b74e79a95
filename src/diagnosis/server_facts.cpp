// Server-wide values that a session cannot read for itself, since its role may override them.
#include "platform/postgres.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

extern "C" {
#include "utils/builtins.h"
#include "utils/guc.h"
}

#include "core/files.h"
#include "core/sizing/cores.h"
#include "diagnosis/diagnosis.h"
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/shared_memory.h"
#include "platform/sql_function.h"
#include "worker/worker.h"

namespace pool_manager {
namespace {

// The worker has no role, so its settings are the server's.
struct Defaults {
  Published<int> work_mem_kb;
  Published<int> keepalive_idle_seconds;
};
Defaults* defaults = nullptr;

void publish_defaults() {
  defaults->work_mem_kb.set(work_mem);
  defaults->keepalive_idle_seconds.set(tcp_keepalives_idle);
}

int kernel_keepalive_idle() {
  int seconds = 0;
  socklen_t size = sizeof seconds;
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  getsockopt(probe, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, &size);
  close(probe);
  return seconds;
}

int64_t memory_bytes() {
  int64_t least = static_cast<int64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const char* container_limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    const int64_t limit = strtoll(core::read_file(container_limit).c_str(), nullptr, 10);
    if (limit > 0) least = std::min(least, limit);
  }
  return least;
}

}  // namespace

void install_server_facts() {
  request_shared<defaults>("pool_manager server defaults");
  on_worker_start.add(publish_defaults);
  on_worker_reload.add(publish_defaults);
}

SQL_FUNCTION(server_facts) {
  Rows rows(fcinfo);
  if (defaults->work_mem_kb.get() == 0) return Rows::done();  // the worker has not run yet
  const int configured = defaults->keepalive_idle_seconds.get();
  rows.add(guarded(memory_bytes), int64_t{NBuffers} * BLCKSZ,
           int64_t{defaults->work_mem_kb.get()} * 1024,
           Duration(std::chrono::seconds(configured != 0 ? configured : kernel_keepalive_idle())));
  return Rows::done();
}

SQL_FUNCTION(format_age) {
  const Interval* interval = PG_GETARG_INTERVAL_P(0);
  const Duration age(interval->time + interval->day * USECS_PER_DAY);
  PG_RETURN_TEXT_P(cstring_to_text(make_text([&] { return core::format_age(age); })));
}

}  // namespace pool_manager
