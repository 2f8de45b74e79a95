// A transaction takes its place at BEGIN, when it holds no lock or snapshot, or else when its
// first statement is planned or run. Parsing alone takes none. Only what the client sent can wait:
// whatever runs later in the same Activity::step is nested in it, so a procedure that commits
// keeps one place throughout.
#include "queue/gate.h"

#include "platform/utility_hook.h"
#include "queue/courtesy.h"
#include "queue/places.h"
#include "queue/wait.h"
#include "sessions/login.h"
#include "sessions/registry.h"

extern "C" {
#include "access/xact.h"
}

namespace pool_manager {
namespace {

using core::kNone;

enum class Entry : uint8_t { Free, Begin, Work };

struct Passage {
  const core::Seat* seat = nullptr;
  QueueMember* member = nullptr;
  bool open = false;  // not during the login, whose triggers are not the client's work
  bool transaction_ended = false;
  uint64_t step = 0;  // of the last statement seen
  Time entered{};
  int statements = 0;                 // since then
  ErrorData* failed_begin = nullptr;  // in the transaction's memory
};
Passage passage;

[[gnu::noinline]] void leave() {
  const int line = queues.leave(me.slot);
  if (line == kNone || queues.line(line).waiting == 0) return;
  const Duration held = current_time() - passage.entered;
  int called = kNone;
  with_lock(queue_lock, LW_EXCLUSIVE,
            [&] { called = queues.hand_over(line, held, passage.statements); });
  wake_session(called);
}

void end_turn() {
  passage.transaction_ended = false;
  if (passage.seat->place != kNone) leave();
}

// After a failed BEGIN, a script that goes on would commit each of its statements by itself. So
// BEGIN succeeds, and the error goes to the first statement, where it aborts the whole block.
void wait_in_begin() {
  MemoryContext outer = CurrentMemoryContext;
  PG_TRY();
  {
    passage.entered = wait_for_place();
  }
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

// Returns false if BEGIN had to wait.
[[gnu::noinline]] bool take_place(Entry entry) {
  if (passage.failed_begin != nullptr) ReThrowError(std::exchange(passage.failed_begin, nullptr));
  if (passage.seat->place == kNone) {
    passage.entered = to_time(GetCurrentStatementStartTimestamp());
    passage.statements = 0;
  }
  passage.statements += 1;
  if (!queues.try_enter(me.slot)) {
    if (entry == Entry::Begin) {
      wait_in_begin();
      return false;
    }
    passage.entered = wait_for_place();
  }
  return true;
}

void pass(Entry entry) {
  if (!passage.open) return;
  const uint64_t step = me.activity->step.get();
  if (std::exchange(passage.step, step) == step) return;
  // One round trip may hold many transactions, and each takes its own turn.
  if (passage.transaction_ended) end_turn();
  if (entry == Entry::Free) return;
  const bool unlimited = passage.seat->line == kNone && passage.failed_begin == nullptr;
  if (unlimited || take_place(entry)) passage.member->admitted_step.set(step);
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

}  // namespace

void install_gate() {
  on_login.add([] { passage = {&queues.seat(me.slot), &queue_members[me.slot]}; });
  on_logout.add([] { passage.open = false; });
  before_utility.add([](Node* statement) { pass(entry_of(statement)); });
}

void pass_gate() { pass(Entry::Work); }

void pass_gate(QueryDesc* query) {
  pass(Entry::Work);
  if (passage.statements > 0) make_courteous(query);
}

void note_turn_over() {
  passage.transaction_ended = true;
  passage.failed_begin = nullptr;
}

// A failed block has released its locks and can only roll back, unless it has a savepoint.
void leave_gate_if_done(core::State state) {
  passage.open = true;
  if (passage.transaction_ended || state == core::State::Idle ||
      (state == core::State::Aborted && !IsSubTransaction())) {
    end_turn();
  }
}

}  // namespace pool_manager
