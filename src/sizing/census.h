// What the sessions of each pool were doing, counted at the worker's ticks.
#pragma once

#include "core/history/tally.h"
#include "sessions/snapshot.h"

namespace pool_manager {

enum class Doing : uint8_t {
  connected,
  active,
  idle,
  idle_in_transaction,
  queued,
  lock_wait,
  latch_wait,
  io_wait,
  sleep,
  contended_locks,  // of locks, not of sessions
  count
};

struct Census {
  core::Tally<Doing> sums;  // over the ticks
  double peak_sessions = 0;
};

// Adds one tick to each pool's entry.
void take_census(Span<const Session> sessions, Span<Census> pools);

}  // namespace pool_manager
