// Notices when no slot is left for an ordinary role, and records who holds them.
#include "events/events.h"
#include "history/history.h"
#include "platform/compat.h"
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "policy/load.h"
#include "sizing/intervals.h"
#include "slots/budget.h"
#include "worker/worker.h"

namespace pool_manager {
namespace {

bool slots_ran_out(const Tick& tick) {
  // This also sees connections that have not logged in yet.
  if (!compat::has_free_slots(compat::server_reserved_slots() + 1)) return true;
  const int free = ordinary_slots() - static_cast<int>(tick.sessions.size());
  bool ran_out = false;
  with_lock(registry_lock, LW_SHARED, [&] {
    int reserved = 0;
    for (const core::Quota& quota : reservations()) reserved += quota.reserved;
    ran_out = free <= reserved && free <= count_slots().unused_reservations;
  });
  return ran_out;
}

core::SlotHolder holder_of(int slot) {
  const core::State state = read_session(slot).reading.state;
  const int active = state == core::State::Active ? 1 : 0;
  const int idle = state == core::State::Idle ? 1 : 0;
  const core::Scope scope = activities[slot].scope;
  return {scope, read_application(slot), 1, active, idle, 1 - active - idle};
}

// Needs the registry lock.
core::Event event_for(const core::Shortage& shortage) {
  const core::SlotHolder& largest = shortage.holders.front();
  core::Event event = new_event("recorded", "max_connections");
  for_each_slot([&](int slot) {
    if (!(activities[slot].scope == core::Scope{largest.pool.role, largest.pool.database})) return;
    event.role = identities[slot].role_name;
    event.database = identities[slot].database_name;
  });
  event.application = largest.application;
  event.detail = psprintf(
      "Connection slots ran out with %d sessions, of which role \"%s\" held %d (%d idle, %d idle "
      "in "
      "transaction). See pool_manager.slot_shortages.",
      shortage.in_use, event.role.c_str(), largest.sessions, largest.idle,
      largest.idle_in_transaction);
  return event;
}

void record_shortage(int64_t now) {
  const auto sessions = allocate<core::SlotHolder>(MaxConnections);
  core::Shortage shortage;
  core::Event event;
  with_lock(registry_lock, LW_SHARED, [&] {
    auto end = sessions.begin();
    for_each_slot([&](int slot) { *end++ = holder_of(slot); });
    shortage = guarded([&] { return core::summarize_holders(now, {sessions.begin(), end}); });
    event = event_for(shortage);
  });
  shortages->add(shortage);
  record_event(event, Fold::Always);
  save_state_soon();  // a full server is often restarted by force
}

void watch_slots(Tick& tick) {
  const bool full = !tick.sessions.empty() && slots_ran_out(tick);
  const int64_t now = to_unix(tick.now);
  with_lock(measurement_lock, LW_EXCLUSIVE, [&] {
    if (shortages->due(now, full)) record_shortage(now);
  });
}

}  // namespace

void install_shortages() {
  request_shared<shortages>("pool_manager slot shortages");
  on_worker_tick.add(watch_slots);
  on_measurements_reset.add([] { shortages->clear(); });
}

SQL_FUNCTION(read_slot_shortages) {
  auto& copy = make_owned<std::vector<core::Shortage>>();
  with_lock(measurement_lock, LW_SHARED, [&] { guarded([&] { copy = shortages->all(); }); });

  Rows rows(fcinfo);
  const core::Catalog& catalog = load_catalog();
  for (const core::Shortage& shortage : copy) {
    for (const core::SlotHolder& holder : std::span(shortage.holders.data(), shortage.used)) {
      const core::Name database = catalog.database_name(holder.pool.database);
      const core::Name role = catalog.role_name(holder.pool.role);
      rows.add(from_unix(shortage.at), shortage.in_use, null_if_empty(database),
               null_if_empty(role), holder.application, holder.sessions, holder.active, holder.idle,
               holder.idle_in_transaction);
    }
  }
  return Rows::done();
}

}  // namespace pool_manager
