#include "events/events.h"

#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "sessions/pools.h"
#include "sessions/snapshot.h"
#include "worker/worker.h"

extern "C" {
#include "utils/acl.h"
}

namespace pool_manager {
namespace {

core::EventLog* event_log = nullptr;
LWLock* lock = nullptr;

void write_server_log(Time now) {
  for (;;) {
    core::EventLog::Unlogged next{};
    bool found = false;
    with_lock(lock, LW_EXCLUSIVE,
              [&] { found = event_log->has_unlogged(now) && event_log->take_unlogged(now, next); });
    if (!found) return;
    ereport(LOG, (errmsg_internal(
                     "%s", make_text([&] { return core::log_line(next.event, next.repeats); }))));
  }
}

std::span<core::Event> copy_events(std::span<core::Event> buffer) {
  for (size_t i = 0; i < event_log->size(); ++i) buffer[i] = (*event_log)[i];
  return buffer.first(event_log->size());
}

}  // namespace

void install_events() {
  request_shared<event_log>("pool_manager events");
  request_lock("pool_manager_events", &lock);
  on_worker_tick.add([](Tick& tick) { write_server_log(tick.now); });
  on_worker_stop.add([] { write_server_log(Time::max()); });
  on_reset_stats.add([] {
    write_server_log(Time::max());
    with_lock(lock, LW_EXCLUSIVE, [] { event_log->clear(); });
  });
}

core::Event new_event(const char* action, const char* rule) {
  core::Event event;
  event.at = current_time();
  event.action = action;
  event.rule = rule;
  return event;
}

core::Event session_event(int slot, const char* action, const char* rule) {
  core::Event event = new_event(action, rule);
  with_lock(registry_lock, LW_SHARED, [&] {
    event.pid = activities[slot].pid;
    event.role = identities[slot].role_name;
    event.database = identities[slot].database_name;
    event.application = read_application(slot);
  });
  return event;
}

void record_event(const core::Event& event, Fold fold) {
  with_lock(lock, LW_EXCLUSIVE, [&] { event_log->record(event, static_cast<int>(fold)); });
}

std::span<core::Event> read_events() {
  std::span<core::Event> events = allocate<core::Event>(core::EventLog::kCapacity);
  with_lock(lock, LW_SHARED, [&] { events = copy_events(events); });
  return events;
}

void restore_events(std::span<const core::Event> earlier) {
  with_lock(lock, LW_EXCLUSIVE, [&] {
    for (size_t i = earlier.size(); i-- > 0;) event_log->restore(earlier[i]);
  });
}

SQL_FUNCTION(events) {
  Rows rows(fcinfo);
  const bool sees_all = may_read_all_stats();
  for (const core::Event& event : read_events()) {
    if (!sees_all && !may_inspect(get_role_oid(event.role.c_str(), true))) continue;
    rows.add(event.at, event.action, event.rule, only_if(event.pid != 0, event.pid),
             null_if_empty(event.role), null_if_empty(event.database), event.application, event.age,
             event.victims, event.count, event.last_at, event.detail);
  }
  return Rows::done();
}

}  // namespace pool_manager
