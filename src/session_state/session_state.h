// Notices the state that a session keeps between transactions. Settings are made to follow their
// client through PgBouncer; the rest is counted, and warned about or rejected as the role asks.
#pragma once

#include "platform/postgres.h"

#include "core/sessions/reading.h"

extern "C" {
#include "executor/execdesc.h"
#include "nodes/parsenodes.h"
}

namespace pool_manager::session_state {

void install();

void after_parse(Query* query);
void start_query(const QueryDesc* query);
// Around the work of a statement. The first returns how many others are running around it.
int enter_statement();
void leave_statement(int outer, const QueryDesc* query);
void before_commit();
void forget_transaction();
void end_round_trip(core::State state);

}  // namespace pool_manager::session_state
