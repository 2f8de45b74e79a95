// The status view.
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "policy/generation.h"
#include "slots/budget.h"
#include "slots/pending_logins.h"
#include "worker/worker.h"

namespace pool_manager {

SQL_FUNCTION(status) {
  Rows rows(fcinfo);
  SlotUse use;
  int pending = 0;
  with_lock(registry_lock, LW_SHARED, [&] {
    use = count_slots();
    pending = count_pending_logins();
  });
  const WorkerStatus worker = worker_status();
  rows.add(server_defaults().enabled, only_if(worker.pid != 0, worker.pid),
           age_at(current_time(), worker.last_sample), MaxConnections, use.sessions, pending,
           use.unused_reservations,
           std::max(0, ordinary_slots() - use.sessions - pending - use.unused_reservations));
  return Rows::done();
}

}  // namespace pool_manager
