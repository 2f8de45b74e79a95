// Where in a session's work it takes a place, and where it gives it back.
#pragma once

#include "platform/postgres.h"

#include "core/sessions/reading.h"

extern "C" {
#include "executor/execdesc.h"
}

namespace pool_manager {

void install_gate();

// After begin_statement, for a statement that does work. May wait, and raise an error.
void pass_gate();
void pass_gate(QueryDesc* query);
// The transaction has ended. Its place is given back at the next statement or reply.
void note_turn_over();
void leave_gate_if_done(core::State state);

}  // namespace pool_manager
