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
void take_census(std::span<const Session> sessions, std::span<Census> pools);

// What an active session is waiting for.
// Nothing for a session that is running or committing, which the backends measure themselves.
// A leader that waits for its parallel workers is waiting for cores.
std::optional<Doing> wait_of(const core::Reading& reading);

}  // namespace pool_manager
