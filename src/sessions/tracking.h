// Follows a client session through its statements and transactions, and counts them.
#pragma once

#include "platform/postgres.h"

#include "core/sessions/reading.h"

namespace pool_manager {

// These four are defined in hooks.cpp.

// At the first sign of work in a transaction, and again after an error that it survives, since
// errors disarm all timers. May run while a message is being sent: raise no error.
void on_transaction_running();

// When a transaction is over. A failed block is over at its ROLLBACK. Raise no error.
void on_transaction_end();

// The last moment at which an error still rolls the transaction back.
void on_commit_start();

struct RoundTrip {
  Time received;  // kNoTime for the ReadyForQuery that ends the login
  Time finished;
  core::State state;  // what the client is told: Idle, IdleInTransaction or Aborted
};
// Just before ReadyForQuery is sent, after PostgreSQL has reported changed settings.
void on_ready_for_query(const RoundTrip& trip);

void install_tracking();

// Notes that a statement is running, for a hook that may be the first to see it.
void begin_statement();
// These two are for a session that has logged in.
void begin_commit();
void track_transaction_end(bool aborted);

// These may be called from a signal handler.
bool is_committing();
// Whether a message has been read since the last ReadyForQuery, seen by a hook or not.
bool is_working();

}  // namespace pool_manager
