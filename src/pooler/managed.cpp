#include "pooler/managed.h"

#include "platform/background_worker.h"
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "pooler/settings.h"
#include "pooler/shared.h"
#include "pooler/system/folder.h"

namespace pool_manager {

void install_pooler() {
  define_pooler_settings();
  request_shared<shared_pooler>("pool_manager pooler");
  request_lock("pool_manager_pooler", &pooler_lock);
  install_pooler_login();
  install_database_release();
  register_worker("pool_manager pooler", "pool_manager_pooler_main");
}

// PgBouncer lets its own system user into the console by this name, on the Unix socket only.
Console console_of(int process, int process_count, int port) {
  return {process_count == 1 ? "managed" : psprintf("managed %d", process + 1),
          psprintf("host=%s port=%d user=pgbouncer dbname=pgbouncer",
                   make_text([&] { return socket_folder(process); }), port)};
}

std::span<Console> managed_consoles() {
  const std::span<SharedProcess> processes = read_shared(shared_pooler->processes);
  const int count = static_cast<int>(processes.size());
  const std::span<Console> consoles = allocate<Console>(count);
  size_t running = 0;
  for (int i = 0; i < count; ++i) {
    if (processes[i].state != PoolerState::running && processes[i].state != PoolerState::hung) {
      continue;
    }
    consoles[running++] = console_of(i, count, shared_pooler->port);
  }
  return consoles.first(running);
}

std::span<PoolerProblem> managed_pooler_problems() { return read_shared(shared_pooler->problems); }

SQL_FUNCTION(managed_pooler_problems) {
  Rows rows(fcinfo);
  for (const PoolerProblem& problem : managed_pooler_problems()) {
    rows.add(problem.critical ? "critical" : "warning", problem.code, problem.subject,
             problem.detail, problem.fix);
  }
  return Rows::done();
}

}  // namespace pool_manager

using namespace pool_manager;  // NOLINT(google-build-using-namespace)

SQL_FUNCTION(managed_pooler) {
  static constexpr std::array kStates = {"down", "starting", "running", "hung", "stopping"};
  Rows rows(fcinfo);
  std::optional<core::pooler::Version> version;
  with_lock(pooler_lock, LW_SHARED, [&] { version = shared_pooler->version; });
  const char* version_text = version ? make_text([&] { return version->text(); }) : nullptr;
  int number = 0;
  for (const SharedProcess& process : read_shared(shared_pooler->processes)) {
    rows.add(++number, only_if(process.pid != 0, process.pid),
             kStates[static_cast<size_t>(process.state)], shared_pooler->port, version_text,
             process.failures);
  }
  return Rows::done();
}

SQL_FUNCTION(managed_pools) {
  Rows rows(fcinfo);
  for (const SharedPool& pool : read_shared(shared_pooler->pools)) {
    rows.add(TypedDatum{OIDOID, pool.scope.database}, TypedDatum{OIDOID, pool.scope.role},
             core::pooler::mode_name(pool.mode), pool.size, pool.reserve, !pool.fixed, pool.in_use);
  }
  return Rows::done();
}
