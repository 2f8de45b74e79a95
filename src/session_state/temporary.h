// Temporary tables, views, sequences, functions and types that would outlive their transaction.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "nodes/nodes.h"
}

namespace pool_manager::session_state {

// Whether the statement that is running creates its table with ON COMMIT DROP.
inline bool drops_on_commit = false;
bool says_on_commit_drop(const Node* statement);

void note_creation(Oid catalog, Oid object);

// At the end of the client's statement, so that a function may create a table and drop it again.
void settle_temporary_objects();
// Before the commit: only those that are still there count.
void count_temporary_objects();
void forget_temporary_objects();

}  // namespace pool_manager::session_state
