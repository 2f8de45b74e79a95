// The counts behind pooling_readiness.
#pragma once

#include "platform/postgres.h"

#include "core/session_state/feature.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pool_manager::session_state {

// Where the client's current statement is in its message, which may hold several.
struct StatementPlace {
  const char* message = nullptr;  // only to compare: it may have been freed
  int start = 0;
  int length = 0;
};
inline StatementPlace statement_place;

inline void locate_statement(const char* message, const PlannedStmt& statement) {
  statement_place = {message, statement.stmt_location, statement.stmt_len};
}

void install_readiness();

void count_use(core::Feature feature, const char* subject);

}  // namespace pool_manager::session_state
