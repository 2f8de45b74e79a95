// The background worker. It keeps time for the features, which add their work below.
// An error ends the worker, and the server starts it again a second later.
#pragma once

#include "platform/callbacks.h"
#include "sessions/snapshot.h"

namespace pool_manager {

inline constexpr Duration kTickInterval = std::chrono::milliseconds(100);

struct Tick {
  Time now;
  std::span<const Session> sessions;
  // Due by the clock, every kTickInterval. Other ticks come early, for a deadline or a wake-up.
  bool regular;
  // A regular tick on which the load is sampled, every pool_manager.sample_interval.
  bool sampled;
  // A callback may lower this to be run again sooner.
  Time next;
};

// Callbacks run outside any transaction, in a memory context that is reset after each tick.
inline Callbacks<> on_worker_start;
inline Callbacks<> on_worker_reload;
inline Callbacks<Tick&> on_worker_tick;
inline Callbacks<> on_worker_stop;

void install_worker();

void wake_worker();

struct WorkerStatus {
  int pid;  // 0 while it is not running
  Time last_sample;
};
WorkerStatus worker_status();

}  // namespace pool_manager
