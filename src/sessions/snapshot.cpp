#include "sessions/snapshot.h"

#include "platform/compat.h"

extern "C" {
#include "commands/progress.h"
#include "utils/wait_event.h"
}

namespace pool_manager {
namespace {

using core::State;
using core::Wait;

template <class T>
T read_once(const T& value) {
  return *static_cast<const volatile T*>(&value);
}

// Repeats `copy` until the backend has not written meanwhile. The number of tries is bounded, so
// that a descheduled backend cannot hold up a reader that has the lock; `copy` must be safe anyway.
template <class Copy>
void copy_status(const PgBackendStatus& status, Copy copy) {
  for (int tries = 0; tries < 100; ++tries) {
    const int before = read_once(status.st_changecount);
    pg_read_barrier();
    copy();
    pg_read_barrier();
    if (pgstat_read_activity_complete(before, read_once(status.st_changecount))) return;
  }
}

// Parse analysis can wait for a lock, and a fast-path call can run, before any hook.
bool has_unseen_work(const Activity& activity, const PGPROC& process,
                     const core::Reading& reading) {
  const BackendState reported = read_once(activity.status->st_state);
  if (reported != STATE_DISABLED) return reported == STATE_RUNNING || reported == STATE_FASTPATH;
  return reading.idle_since != kNoTime && compat::has_transaction(process);
}

void read_work(const Activity& activity, PGPROC& process, core::Reading& reading) {
  reading.statement_start = activity.statement_start.get();
  reading.queued_since = activity.queued_since.get();
  reading.progress = activity.messages.get();
  if (core::is_client_wait(reading.wait)) reading.stalled_since = activity.stalled_since.get();
  if (reading.wait == Wait::Lock) {
    reading.lock_wait_start =
        to_time(static_cast<TimestampTz>(pg_atomic_read_u64(&process.waitStart)));
  }
  if (activity.copying_in.get()) {
    reading.opaque_copy = read_once(activity.status->st_progress_command) != PROGRESS_COMMAND_COPY;
    reading.progress +=
        read_once(activity.status->st_progress_param[PROGRESS_COPY_BYTES_PROCESSED]);
  }
}

}  // namespace

Wait classify_wait(uint32 wait_event) {
  if (wait_event == 0) return Wait::None;
  if (wait_event == WAIT_EVENT_CLIENT_READ) return Wait::ClientRead;
  if (wait_event == WAIT_EVENT_CLIENT_WRITE) return Wait::ClientWrite;
  return (wait_event & 0xFF000000U) == PG_WAIT_LOCK ? Wait::Lock : Wait::Other;
}

Session read_session(int slot) {
  const Activity& activity = activities[slot];
  PGPROC& process = process_of(slot);
  Session session{slot,
                  activity.pid,
                  activity.pool,
                  activity.scope,
                  activity.has_limits.get(),
                  activity.idle_limit.get(),
                  {}};
  core::Reading& reading = session.reading;
  reading.transaction = activity.transaction.get();
  reading.step = activity.step.get();
  reading.state = activity.state.get();
  reading.idle_since = activity.idle_since.get();
  reading.wait_event = read_once(process.wait_event_info);
  reading.wait = classify_wait(reading.wait_event);
  if (reading.state != State::Idle) reading.transaction_start = activity.transaction_start.get();

  if (reading.state != State::Active && !core::is_client_wait(reading.wait) &&
      has_unseen_work(activity, process, reading)) {
    reading.state = State::Active;
  }
  if (reading.state == State::Active) read_work(activity, process, reading);
  return session;
}

std::span<const Session> read_sessions(std::span<Session> buffer) {
  size_t count = 0;
  with_lock(registry_lock, LW_SHARED,
            [&] { for_each_slot([&](int slot) { buffer[count++] = read_session(slot); }); });
  return buffer.first(count);
}

core::Name read_application(int slot) {
  const PgBackendStatus& status = *activities[slot].status;
  core::Name name;
  copy_status(status, [&] {
    name = std::string_view(status.st_appname, strnlen(status.st_appname, NAMEDATALEN - 1));
  });
  return name;
}

Details read_details(int slot, bool with_query) {
  const PgBackendStatus& status = *activities[slot].status;
  Details details{};
  details.role_name = identities[slot].role_name;
  details.database_name = identities[slot].database_name;
  details.application = read_application(slot);
  details.xid = read_once(process_of(slot).xid);
  details.xmin = read_once(process_of(slot).xmin);
  copy_status(status, [&] {
    details.client = status.st_clientaddr;
    details.backend_start = to_time(status.st_proc_start_timestamp);
    details.transaction_start = to_time(status.st_xact_start_timestamp);
    details.query_start = to_time(status.st_activity_start_timestamp);
    if (with_query) {
      details.query = pnstrdup(status.st_activity_raw, pgstat_track_activity_query_size - 1);
    }
  });
  return details;
}

}  // namespace pool_manager
