// currval and lastval that read what an earlier transaction left.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "executor/execdesc.h"
}

namespace pool_manager::session_state {

void install_sequences();

// A call of nextval or setval, and one of currval or lastval, is about to be made.
void note_nextval();
void note_currval();

// At the end of the client's statement. `query` may be null.
void settle_sequences(const QueryDesc* query);
// When the client's statement has failed, and its transaction may go on.
void interrupt_sequences();
void forget_sequences();

}  // namespace pool_manager::session_state
