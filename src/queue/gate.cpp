// A transaction takes its place at BEGIN, when it holds no lock or snapshot, or else when its
// first statement is planned or run. Parsing alone takes none. Only what the client sent can wait:
// whatever runs later in the same Activity::step is nested in it, so a procedure that commits
// keeps one place throughout.
#include "queue/gate.h"

#include "platform/utility_hook.h"
#include "queue/places.h"
#include "queue/wait.h"
#include "sessions/registry.h"
#include "sessions/tracking.h"

extern "C" {
#include "access/xact.h"
#include "executor/executor.h"
#include "optimizer/planner.h"
}

namespace pool_manager {
namespace {

using core::kNone;

enum class Entry : uint8_t { Free, Begin, Work };

struct Passage {
  bool ready = false;  // login triggers are not the client's work
  bool transaction_ended = false;
  uint64_t step = 0;  // of the last statement seen
  Time entered;
  ErrorData* failed_begin = nullptr;  // in the transaction's memory
};
Passage passage;

planner_hook_type next_planner = nullptr;
ExecutorRun_hook_type next_executor = nullptr;

void leave() {
  passage.transaction_ended = false;
  const int line = queues.leave(me.slot);
  if (line == kNone || queues.line(line).waiting == 0) return;
  const Duration held = current_time() - passage.entered;
  int called = kNone;
  with_lock(queue_lock, LW_EXCLUSIVE, [&] { called = queues.hand_over(line, held); });
  wake_session(called);
}

// After a failed BEGIN, a script that goes on would commit each of its statements by itself. So
// BEGIN succeeds, and the error goes to the first statement, where it aborts the whole block.
void wait_in_begin() {
  MemoryContext outer = CurrentMemoryContext;
  PG_TRY();
  { passage.entered = wait_for_place(); }
  PG_CATCH();
  {
    const int code = geterrcode();
    if (code != ERRCODE_QUERY_CANCELED && code != ERRCODE_CONFIGURATION_LIMIT_EXCEEDED) {
      PG_RE_THROW();
    }
    MemoryContextSwitchTo(TopTransactionContext);
    passage.failed_begin = CopyErrorData();
    passage.failed_begin->context = pstrdup("while BEGIN waited for pool_manager.max_active");
    FlushErrorState();
    MemoryContextSwitchTo(outer);
  }
  PG_END_TRY();
}

void pass(Entry entry) {
  if (me.activity == nullptr || !passage.ready || me.activity->step.get() == passage.step) return;
  begin_statement();
  passage.step = me.activity->step.get();
  // One round trip may hold many transactions, and each takes its own turn.
  if (passage.transaction_ended) leave();
  if (entry == Entry::Free) return;
  if (passage.failed_begin != nullptr) ReThrowError(std::exchange(passage.failed_begin, nullptr));

  if (queues.seat(me.slot).place == kNone) {
    passage.entered = to_time(GetCurrentStatementStartTimestamp());
  }
  if (!queues.try_enter(me.slot)) {
    if (entry == Entry::Begin) return wait_in_begin();
    passage.entered = wait_for_place();
  }
  queue_members[me.slot].admitted_step.set(passage.step);
}

// Ending a transaction must never wait, nor what drivers and poolers send to set a session up.
Entry entry_of(Node* statement) {
  switch (nodeTag(statement)) {
    case T_TransactionStmt: {
      const TransactionStmtKind kind = castNode(TransactionStmt, statement)->kind;
      return kind == TRANS_STMT_BEGIN || kind == TRANS_STMT_START ? Entry::Begin : Entry::Free;
    }
    case T_VariableSetStmt:
    case T_VariableShowStmt:
    case T_DiscardStmt:
    case T_PrepareStmt:
    case T_DeallocateStmt:
    case T_ClosePortalStmt:
    case T_ListenStmt:
    case T_UnlistenStmt:
      return Entry::Free;
    default:
      return Entry::Work;
  }
}

void end_transaction() {
  passage.transaction_ended = true;
  passage.failed_begin = nullptr;
}

// A failed block has released its locks and can only roll back, unless it has a savepoint.
void end_round_trip(const RoundTrip& trip) {
  passage.ready = true;
  if (passage.transaction_ended || trip.state == core::State::Idle ||
      (trip.state == core::State::Aborted && !IsSubTransaction())) {
    leave();
  }
}

}  // namespace

void install_gate() {
  before_utility.add([](Node* statement) { pass(entry_of(statement)); });
  on_transaction_end.add(end_transaction);
  on_ready_for_query.add(end_round_trip);
  next_planner = planner_hook != nullptr ? planner_hook : standard_planner;
  planner_hook = [](auto... arguments) {
    pass(Entry::Work);
    return next_planner(arguments...);
  };
  next_executor = ExecutorRun_hook != nullptr ? ExecutorRun_hook : standard_ExecutorRun;
  ExecutorRun_hook = [](auto... arguments) {
    pass(Entry::Work);
    next_executor(arguments...);
  };
}

}  // namespace pool_manager
