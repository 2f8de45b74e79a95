// Statements whose whole purpose is session state: LISTEN, PREPARE, LOAD and WITH HOLD cursors.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "nodes/pg_list.h"
}

namespace pool_manager::session_state {

// Before the statement runs, so that a rejected one leaves nothing behind.
void judge_statement(const Node* statement);

// The names of prepared statements that were allowed for one transaction only.
inline List* lent_statements = NIL;
void drop_lent_statements_now();

inline void drop_lent_statements() {
  if (lent_statements != NIL) drop_lent_statements_now();
}

}  // namespace pool_manager::session_state
