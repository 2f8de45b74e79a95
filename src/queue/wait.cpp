#include "queue/wait.h"

#include "events/events.h"
#include "platform/compat.h"
#include "platform/guard.h"
#include "queue/places.h"
#include "sessions/pools.h"

extern "C" {
#include "libpq/libpq.h"
#include "storage/latch.h"
}

namespace pool_manager {
namespace {

using core::kNone;
using std::chrono::milliseconds;

constexpr Duration kClientCheckInterval = std::chrono::seconds(1);

bool enter_or_wait() {
  bool entered = false;
  with_lock(queue_lock, LW_EXCLUSIVE, [&] { entered = queues.enter_or_wait(me.slot); });
  // A place may have come free just before the session joined.
  if (!entered) call_waiters(queues.seat(me.slot).line);
  return entered;
}

void check_client() {
  if (pq_check_connection()) return;
  ClientConnectionLost = 1;
  InterruptPending = 1;
}

void sleep_for(Duration time) {
  static uint32 wait_event = 0;
  if (wait_event == 0) wait_event = compat::named_wait_event("PoolManagerQueue");
  (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                  std::chrono::ceil<milliseconds>(time).count(), wait_event);
  ResetLatch(MyLatch);
}

// Returns false on queue_timeout.
bool await_turn(Time start) {
  Time checked = start;
  while (!enter_or_wait()) {
    while (queues.seat(me.slot).standing == core::Standing::Waiting) {
      const Time now = current_time();
      const milliseconds timeout(queue_members[me.slot].timeout.get());
      const Duration left = timeout.count() != 0 ? start + timeout - now : Duration::max();
      if (left <= Duration::zero()) return false;
      if (std::chrono::abs(now - checked) >= kClientCheckInterval) {
        checked = now;
        check_client();  // may reset the latch
      } else {
        sleep_for(std::min(left, kClientCheckInterval));
      }
      CHECK_FOR_INTERRUPTS();
    }
  }
  return true;
}

// Needs the lock.
void count_for_pool(Duration waited) {
  const int pool = me.activity->pool;
  const core::Scope scope = pool != kOtherPool ? me.scope : core::Scope{};
  if (!(pool_waits[pool].pool == scope)) pool_waits[pool] = {scope, {}};
  pool_waits[pool].waits.add(waited);
}

struct Outcome {
  Time at;
  core::Scope queue;
  int limit = 0;
};

// `first_line` gets the statistics if the limit has been removed meanwhile.
Outcome end_wait(Time start, int first_line, bool timed_out) {
  Outcome outcome{current_time(), {}};
  const Duration waited = std::max(outcome.at - start, Duration::zero());
  int index = kNone;
  with_lock(queue_lock, LW_EXCLUSIVE, [&] {
    queues.withdraw(me.slot);
    index = queues.seat(me.slot).line;
    core::Line& line = queues.line(index != kNone ? index : first_line);
    line.stats.record(waited, outcome.at);
    count_for_pool(waited);
    line.stats.timed_out += timed_out ? 1 : 0;
    outcome.queue = line.scope;
    outcome.limit = line.limit;
  });
  me.activity->queued_since.set(kNoTime);
  me.activity->count(core::Counter::QueuedMicros, waited.count());
  return outcome;
}

[[noreturn]] void report_timeout(const Outcome& outcome, Time start) {
  core::Event event =
      session_event(me.slot, "cancel", core::rule_name(core::Setting::QueueTimeout));
  const char* timeout = make_text(
      [] { return core::format_limit(milliseconds(queue_members[me.slot].timeout.get())); });
  const char* group =
      outcome.queue.role != me.scope.role ? GetUserNameFromId(outcome.queue.role, true) : nullptr;
  const char* detail = psprintf(
      "Role \"%s\"%s has max_active = %d, and no place came free within queue_timeout = %s.",
      event.role.c_str(), group != nullptr ? psprintf(" is in group \"%s\", which", group) : "",
      outcome.limit, timeout);
  event.age = outcome.at - start;
  event.detail = detail;
  record_event(event, Fold::Always);
  ereport(ERROR,
          (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
           errmsg("canceling statement due to queue timeout"), errdetail_internal("%s", detail),
           errhint("Try again later, or raise pool_manager.max_active or "
                   "pool_manager.queue_timeout.")));
  pg_unreachable();
}

}  // namespace

Time wait_for_place() {
  const Time start = current_time();
  const int line = queues.seat(me.slot).line;
  if (line == kNone) return start;
  me.activity->queued_since.set(start);
  volatile bool admitted = false;
  PG_TRY();
  {
    admitted = await_turn(start);
  }
  PG_CATCH();
  {
    end_wait(start, line, false);
    call_waiters(line);  // it may have been invited
    PG_RE_THROW();
  }
  PG_END_TRY();
  const Outcome outcome = end_wait(start, line, !admitted);
  if (admitted) return outcome.at;
  call_waiters(line);
  report_timeout(outcome, start);
}

}  // namespace pool_manager
