// Once a second, the worker works out what each pool did, for sizing and for history.
#pragma once

#include "platform/callbacks.h"

#include "core/sessions/counters.h"
#include "sizing/census.h"

namespace pool_manager {

struct PoolInterval {
  int pool = 0;
  core::Scope id;
  core::Counters counts;
  core::Tally<Doing> session_seconds;
  double peak_sessions = 0;
  bool has_pooler = false;
  double pooler_waiting = 0;
  double pooler_longest_wait = 0;

  [[nodiscard]] double count(core::Counter counter) const {
    return static_cast<double>(counts[counter]);
  }
  [[nodiscard]] double seconds(core::Counter micros) const { return count(micros) / 1e6; }
};

struct LastInterval {
  int64_t end;  // Unix seconds
  double seconds;
  std::span<const PoolInterval> pools;
};

// Guards all that is made from intervals. It is taken before any other lock of ours.
inline LWLock* measurement_lock = nullptr;

// These run under the exclusive measurement lock.
inline Callbacks<const LastInterval&> on_interval;
inline Callbacks<> on_measurements_reset;

void install_intervals();

// For a pooler to call every second or so, also when no client is waiting. Takes the lock.
void note_pooler_queue(core::Scope pool, int waiting, double longest_wait_seconds);

}  // namespace pool_manager
