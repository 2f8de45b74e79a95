#include "queue/supervisor.h"

#include "core/queue/stall.h"
#include "locks/lock_waits.h"
#include "platform/compat.h"
#include "queue/places.h"
#include "worker/worker.h"

extern "C" {
#include "storage/fd.h"
}

namespace pool_manager {
namespace {

using core::kNone;
using core::Stall;

constexpr Duration kWatchInterval = std::chrono::milliseconds(25);

std::span<core::StallWatch> watches;  // by slot

bool has_waiters(int slot) {
  const int line = queues.seat(slot).line;
  return line != kNone && queues.line(line).waiting > 0;
}

// Before PostgreSQL 17, dblink reports no wait event. Nor does a network call in a function.
bool sleeps_in_kernel(int pid) {
  FILE* file = AllocateFile(psprintf("/proc/%d/stat", pid), "r");
  if (file == nullptr) return false;
  std::array<char, 64> start{};
  const std::string_view text(start.data(), fread(start.data(), 1, start.size(), file));
  FreeFile(file);
  return text.contains(") S ");
}

bool waits_on_outside(int slot) {
  const volatile PGPROC& process = process_of(slot);
  const uint32 event = process.wait_event_info;
  const uint32 kind = event & 0xFF000000U;
  if (activities[slot].queued_since.get() != kNoTime) return false;
  if (event == 0) return sleeps_in_kernel(process.pid) && process.wait_event_info == 0;
  return kind == PG_WAIT_EXTENSION || kind == compat::kBufferPinWait ||
         event == WAIT_EVENT_APPEND_READY || event == WAIT_EVENT_SAFE_SNAPSHOT;
}

// A waiter may hold locks, and whoever needs them may hold up the whole server.
void admit_blockers(const LockWaits& waits) {
  for (const core::WaitGraph::Waiter& victim : waits.graph.waiters()) {
    for (const int slot : waits.graph.blockers_of(victim)) {
      if (slot >= MaxConnections || queues.seat(slot).standing != core::Standing::Waiting) continue;
      with_lock(queue_lock, LW_EXCLUSIVE, [&] {
        if (queues.seat(slot).standing != core::Standing::Waiting || !queues.force_in(slot)) return;
        queues.line(queues.seat(slot).line).stats.over_limit += 1;
      });
      wake_session(slot);
    }
  }
}

// Whether the session that holds a lock may need a place in the victim's queue to release it.
bool may_need_place(int root, int victim) {
  if (!core::is_client_wait(classify_wait(process_of(root).wait_event_info))) {
    return waits_on_outside(root);
  }
  return queues.seat(root).line == queues.seat(victim).line;
}

// By slot: whether a holder waits for a lock of such a session, or of a prepared transaction.
std::span<bool> find_stuck(const LockWaits& waits) {
  const std::span<bool> stuck = allocate<bool>(MaxConnections);
  for (const core::WaitGraph::Waiter& victim : waits.graph.waiters()) {
    const int slot = victim.request.node;
    const int root = victim.root;
    if (slot >= MaxConnections || root < 0 || !has_waiters(slot)) continue;
    stuck[slot] =
        waits.processes[root].pid == 0 || (root < MaxConnections && may_need_place(root, slot));
  }
  return stuck;
}

Stall stall_of(const Session& session, bool stuck) {
  if (stuck || core::is_client_wait(session.reading.wait)) return Stall::Client;
  return waits_on_outside(session.slot) ? Stall::Outside : Stall::None;
}

void lend_place(const Session& session) {
  with_lock(queue_lock, LW_EXCLUSIVE, [&] {
    if (activities[session.slot].step.get() != session.reading.step) return;
    const int line = queues.leave(session.slot);
    if (line != kNone) queues.line(line).stats.lent += 1;
  });
}

// Takes the place from a stalled holder, and counts it again if it goes on within its statement.
void watch_session(const Session& session, bool stuck, Tick& tick) {
  const core::Reading& reading = session.reading;
  const bool holds = queues.seat(session.slot).place != kNone;
  const bool in_statement = reading.step == queue_members[session.slot].admitted_step.get();
  if (reading.queued_since != kNoTime || !(holds || in_statement)) return;

  const Stall stall = stall_of(session, stuck);
  const bool idle = stall == Stall::Client && reading.state != core::State::Active;
  const bool overdue = watches[session.slot].observe(stall, reading.step,
                                                     idle ? reading.idle_since : kNoTime, tick.now);
  if (holds && overdue) lend_place(session);
  if (holds && stall == Stall::Outside) {
    tick.next = std::min(tick.next, tick.now + core::StallWatch::kOutsideGrace);
  }
  if (!holds && stall == Stall::None) {
    with_lock(queue_lock, LW_EXCLUSIVE, [&] { count_if_running(session.slot); });
  }
}

void supervise(Tick& tick) {
  const auto is_contended = [](const Session& session) { return has_waiters(session.slot); };
  if (std::ranges::none_of(tick.sessions, is_contended)) return;
  tick.next = std::min(tick.next, tick.now + kWatchInterval);

  const LockWaits& waits = read_lock_waits();
  admit_blockers(waits);
  const std::span<bool> stuck = find_stuck(waits);
  for (const Session& session : tick.sessions) {
    if (is_contended(session)) watch_session(session, stuck[session.slot], tick);
  }
  for (const Session& session : tick.sessions) call_waiters(queues.seat(session.slot).line);
}

}  // namespace

void install_queue_supervisor() {
  on_worker_start.add(
      [] { watches = allocate<core::StallWatch>(MaxConnections, TopMemoryContext); });
  on_worker_tick.add(supervise);
}

}  // namespace pool_manager
