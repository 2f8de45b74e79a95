// What a session was doing at one moment.
#pragma once

#include <cstdint>

#include "core/clock.h"

namespace pool_manager::core {

enum class State : uint8_t { Idle, Active, IdleInTransaction, Aborted };

// The state's name in pg_stat_activity.
constexpr const char* state_name(State state) {
  switch (state) {
    case State::Idle:
      return "idle";
    case State::Active:
      return "active";
    case State::IdleInTransaction:
      return "idle in transaction";
    case State::Aborted:
      break;
  }
  return "idle in transaction (aborted)";
}

enum class Wait : uint8_t { None, ClientRead, ClientWrite, Lock, Other };

constexpr bool is_client_wait(Wait wait) {
  return wait == Wait::ClientRead || wait == Wait::ClientWrite;
}

struct Reading {
  // Serials that never repeat in a slot. An action names one, and is void once it has moved on.
  uint64_t transaction = 0;  // moves when a transaction begins or ends
  uint64_t step = 0;         // moves when a statement or an idle period begins or ends
  uint64_t progress = 0;     // moves when data flows to or from the client

  // Start times; kNoTime where there is none, or where no hook has seen it yet.
  Time transaction_start;
  Time statement_start;
  Time idle_since;
  Time lock_wait_start;
  Time queued_since;   // waiting in the role's max_active queue
  Time stalled_since;  // active, but waiting on a client that makes no progress

  uint32_t wait_event = 0;  // PostgreSQL's wait_event_info
  State state = State::Idle;
  Wait wait = Wait::None;
  bool opaque_copy = false;  // in COPY FROM STDIN, with no progress counter to watch

  // Since when an open transaction has been waiting on its client.
  [[nodiscard]] Time waiting_on_client_since() const {
    if (state == State::Idle) return kNoTime;
    return state == State::Active ? stalled_since : idle_since;
  }

  // Names the transaction, or the pause between two, for a later action.
  [[nodiscard]] uint64_t transaction_token() const {
    return make_token(transaction, state != State::Idle);
  }
  static constexpr uint64_t make_token(uint64_t serial, bool working) {
    return serial * 2 + (working ? 1 : 0);
  }
};

}  // namespace pool_manager::core
