#include "enforce/patrol.h"

#include "enforce/requests.h"
#include "events/events.h"
#include "locks/lock_waits.h"
#include "platform/guard.h"
#include "sessions/pools.h"
#include "worker/worker.h"

namespace pool_manager {
namespace {

using core::Setting;

std::span<core::Watch> watches;  // by slot
// Whether the slot's Watch has anything to remember. Saves touching it for a session at rest.
std::span<bool> followed;

// Looks at the lock manager at most once in a tick, and only when a verdict could depend on it.
class Blockers {
 public:
  Time blocking_since(int slot) {
    if (waits_ == nullptr) waits_ = &read_lock_waits();
    return guarded([&] { return waits_->graph.victims_of(slot).since; });
  }

 private:
  LockWaits* waits_ = nullptr;
};

void follow(const Session& session, Time now) {
  core::Watch& watch = watches[session.slot];
  watch.update(session.reading, now);
  Published<Time>& stalled_since = activities[session.slot].stalled_since;
  if (stalled_since.get() != watch.stalled_since()) stalled_since.set(watch.stalled_since());
  durations_of(session.pool, Setting::LockTimeout).record(watch.finished_lock_wait());
}

void judge(const Session& session, Tick& tick, Blockers& blockers) {
  core::Policy policy;
  with_lock(registry_lock, LW_SHARED, [&] { policy = identities[session.slot].policy; });
  core::Watch& watch = watches[session.slot];

  const std::chrono::milliseconds patience(policy.ceiling(Setting::IdleBlockerTimeout));
  const std::optional<Duration> idle = watch.age(Setting::IdleBlockerTimeout);
  const bool may_be_blocker = patience.count() != 0 && idle && *idle >= patience;
  const std::optional<core::Breach> breach = watch.judge(
      policy, may_be_blocker ? blockers.blocking_since(session.slot) : kNoTime, tick.next);
  if (!breach) return;

  const Sentence sentence{breach->action, breach->rule, breach->limit, breach->age};
  if (policy.enforced()) {
    const core::Reading& reading = session.reading;
    const bool whole_transaction = breach->rule == Setting::TransactionTimeout;
    send_request(session.slot, session.pid,
                 {sentence, whole_transaction ? reading.transaction_token() : reading.step});
    return;
  }
  const core::Event event = breach_event(session.slot, "observe", sentence);
  if (event.pid == session.pid) record_event(event, Fold::AfterMany);
}

// Outside a transaction, with no limit that could fall due before the next tick.
bool is_at_rest(const Session& session, Time now) {
  const std::chrono::milliseconds limit(session.idle_limit);
  return session.reading.state == core::State::Idle &&
         (limit.count() == 0 || now + kTickInterval < session.reading.idle_since + limit);
}

void patrol(Tick& tick) {
  Blockers blockers;
  for (const Session& session : tick.sessions) {
    const bool at_rest = is_at_rest(session, tick.now);
    if (at_rest && !followed[session.slot]) continue;
    followed[session.slot] = !at_rest;
    follow(session, tick.now);
    if (session.has_limits && !at_rest) judge(session, tick, blockers);
  }
}

}  // namespace

void install_patrol() {
  on_worker_start.add([] {
    watches = allocate<core::Watch>(MaxConnections, TopMemoryContext);
    followed = allocate<bool>(MaxConnections, TopMemoryContext);
  });
  on_worker_tick.add(patrol);
}

}  // namespace pool_manager
