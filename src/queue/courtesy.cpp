#include "queue/courtesy.h"

#include "platform/usage.h"
#include "queue/places.h"
#include "sessions/registry.h"
#include "sessions/snapshot.h"

#include <sched.h>

extern "C" {
#include "utils/timeout.h"
}

namespace pool_manager {
namespace {

constexpr int kIntervalMilliseconds = 1;
constexpr double kLeastWork = 100e-6;  // seconds of CPU in an interval

TimeoutId timer = MAX_TIMEOUTS;
Usage last;

bool is_wanted() {
  const int line = me.activity != nullptr ? queues.seat(me.slot).place.load() : core::kNone;
  return line != core::kNone && queues.line(line).heavy && queues.line(line).waiting > 0;
}

// Signals must not go on interrupting a sleep, least of all one in a function's own system call.
bool is_asleep() {
  if (core::is_client_wait(classify_wait(MyProc->wait_event_info))) return true;
  const Usage before = std::exchange(last, read_usage());
  return last.sleeps != before.sleeps && last.cpu - before.cpu < kLeastWork;
}

void offer_core() {
  if (!is_wanted() || is_asleep()) return;
  sched_yield();
  enable_timeout_after(timer, kIntervalMilliseconds);
}

}  // namespace

void begin_courtesy() {
  if (!is_wanted()) return;
  if (timer == MAX_TIMEOUTS) timer = RegisterTimeout(USER_TIMEOUT, offer_core);
  last = read_usage();
  enable_timeout_after(timer, kIntervalMilliseconds);
}

}  // namespace pool_manager
