// What was measured of one pool over some time. Times are seconds, and every field adds up.
#pragma once

#include "core/history/tally.h"

namespace pool_manager::core {

// A transaction's first pauses are measured one by one; the last place takes all that follow.
inline constexpr int kPausePlaces = 8;

enum class Measure {
  // Exact totals.
  seconds,
  transactions,
  hold,
  queued,  // the part of `hold` spent in the server's own queue
  logins,

  // Reported by the backends about themselves, a little late: use only as ratios of one another.
  profiled,  // transactions
  local,     // those whose client runs on this machine
  round_trips,
  in_server,  // from a request's arrival to its reply
  in_client,  // from a reply to the next request of the same transaction
  between,    // from the end of one transaction to the start of the next
  cpu,
  run_queue,
  wakeups,
  commit,
  pause_time,  // `in_client` by place in the transaction
  pause_count = pause_time + kPausePlaces,
  // Two of these as they are when nothing is in the way: a low quantile, times the count.
  quick_between = pause_count + kPausePlaces,
  quick_commit,
  slow_commit,  // a high quantile, likewise

  // Sampled numbers of sessions, times the seconds for which each sample stands.
  sessions,
  busy,  // in a transaction
  lock_waiters,
  contended_locks,  // locks that have waiters, and whose holder is not itself waiting
  io_waiters,
  sleepers,        // in pg_sleep, or waiting for a foreign server or a slow reader
  latch_waiters,   // on lightweight locks, other than those of a commit
  pooler_seconds,  // for how long a pooler's queue was known
  pooler_waiters,

  saturated_seconds,  // in which no connection was to spare

  // The machine.
  machine_busy,  // busy share of the CPUs, times seconds
  outside_cpu,   // this pool's share of the CPU time that no client backend used
  count
};

using Load = Tally<Measure>;

inline Measure at_place(Measure first, int place) {
  return static_cast<Measure>(static_cast<int>(first) + std::min(place, kPausePlaces - 1));
}

}  // namespace pool_manager::core
