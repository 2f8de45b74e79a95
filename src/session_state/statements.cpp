#include "session_state/statements.h"

#include "session_state/judge.h"

extern "C" {
#include "access/xact.h"
#include "commands/prepare.h"
}

namespace pool_manager::session_state {
namespace {

using core::Feature;

// pg_dump prepares its catalog queries inside one read-only snapshot, and needs them no longer.
bool is_dump() { return XactReadOnly && IsolationUsesXactSnapshot() && IsTransactionBlock(); }

void judge_prepare(const char* name) {
  if (!rejects() || !is_dump()) return report_use(Feature::Prepare, name);
  if (FetchPreparedStatement(name, false) != nullptr) return;  // PREPARE is about to fail
  MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
  lent_statements = lappend(lent_statements, pstrdup(name));
  MemoryContextSwitchTo(outer);
}

}  // namespace

void judge_statement(const Node* statement) {
  switch (nodeTag(statement)) {
    case T_ListenStmt:
      return report_use(Feature::Listen, castNode(ListenStmt, statement)->conditionname);
    case T_LoadStmt:
      return report_use(Feature::Load, castNode(LoadStmt, statement)->filename);
    case T_PrepareStmt:
      return judge_prepare(castNode(PrepareStmt, statement)->name);
    case T_DeclareCursorStmt: {
      const auto* cursor = castNode(DeclareCursorStmt, statement);
      if ((cursor->options & CURSOR_OPT_HOLD) == 0) return;
      return report_use(Feature::HoldCursor, cursor->portalname);
    }
    default:
      return;
  }
}

void drop_lent_statements_now() {
  for (int i = 0; i < list_length(lent_statements); ++i) {
    DropPreparedStatement(static_cast<const char*>(list_nth(lent_statements, i)), false);
  }
  list_free_deep(std::exchange(lent_statements, NIL));
}

}  // namespace pool_manager::session_state
