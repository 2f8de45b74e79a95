// The queues view.
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "policy/load.h"
#include "queue/places.h"
#include "sessions/registry.h"

namespace pool_manager {
namespace {

using core::Scope;

struct Queue {
  int max_active = 0;  // 0 for what is left of a limit that was removed
  int running = 0;
  int waiting = 0;
  Time first_arrival;
  core::WaitStats stats;
};
using QueuesByScope = std::map<Scope, Queue>;

// Needs the queue lock.
void copy_lines(QueuesByScope& all) {
  for (const core::Line& line : queues.lines()) {
    if (line.scope.role == core::kAny) break;
    all[line.scope] = {line.members > 0 ? line.limit.load() : 0, line.running, 0, {}, line.stats};
  }
  for (int slot = 0; slot < MaxConnections; ++slot) {
    const core::Seat& seat = queues.seat(slot);
    if (seat.standing == core::Standing::Outside) continue;
    Queue& queue = all[queues.line(seat.line).scope];
    const Time since = activities[slot].queued_since.get();
    if (queue.waiting++ == 0 || since < queue.first_arrival) queue.first_arrival = since;
  }
}

// A limit shows whether or not any session is under it.
void add_limits(QueuesByScope& all, const core::Catalog& catalog) {
  for (const auto& [scope, settings] : catalog.settings) {
    if (scope.role != core::kAny && settings.get(core::Setting::MaxActive)) all[scope];
  }
  for (auto& [scope, queue] : all) {
    if (queue.max_active != 0) continue;
    const auto limit =
        core::queue_limit(core::resolve(catalog, scope.role, scope.database), scope.role);
    if (limit && limit->scope == scope) queue.max_active = limit->max_active;
  }
}

}  // namespace

SQL_FUNCTION(queues) {
  Rows rows(fcinfo);
  const core::Catalog& catalog = load_catalog();
  auto& all = make_owned<QueuesByScope>();
  with_lock(queue_lock, LW_SHARED, [&] { guarded([&] { copy_lines(all); }); });
  guarded([&] { add_limits(all, catalog); });
  const Time now = current_time();
  for (const auto& [scope, queue] : all) {
    if (queue.max_active == 0 || !catalog.roles.contains(scope.role)) continue;
    const core::WaitStats& stats = queue.stats;
    rows.add(catalog.role_name(scope.role), null_if_empty(catalog.database_name(scope.database)),
             queue.max_active, queue.running, queue.waiting, age_at(now, queue.first_arrival),
             stats.waited, stats.timed_out, stats.wait_time, stats.percentile(0.5, now),
             stats.percentile(0.95, now), stats.percentile(0.99, now), stats.lent,
             stats.over_limit);
  }
  return Rows::done();
}

}  // namespace pool_manager
