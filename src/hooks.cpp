// The path of every statement: what each feature does on it, in order. These are plain calls, and
// the Makefile's STATEMENT_PATH has them inlined at link time. A feature tests a flag or two here,
// and keeps the rest in a function marked cold.
#include "hooks.h"

#include "enforce/sentence.h"
#include "enforce/transaction_timer.h"
#include "platform/chain.h"
#include "queue/gate.h"
#include "session_state/session_state.h"
#include "sessions/login.h"
#include "sessions/registry.h"
#include "sessions/tracking.h"
#include "sizing/profile.h"

extern "C" {
#include "access/xact.h"
#include "executor/executor.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
}

namespace pool_manager {

void on_transaction_running() { arm_transaction_timer(); }

void on_commit_start() {
  settle_sentence();
  start_timing_commit();
}

void on_transaction_end() {
  finish_timing_commit();
  note_turn_over();
}

void on_ready_for_query(const RoundTrip& trip) {
  close_sentence();
  profile_round_trip(trip);
  leave_gate_if_done(trip.state);
  session_state::end_round_trip(trip.state);
}

namespace {

post_parse_analyze_hook_type next_parse = nullptr;
planner_hook_type next_planner = nullptr;
ExecutorStart_hook_type next_start = nullptr;
ExecutorRun_hook_type next_run = nullptr;
ExecutorFinish_hook_type next_finish = nullptr;

void after_parse(ParseState* state, Query* query, JumbleState* jumble) {
  session_state::after_parse(query);
  begin_statement();
  if (next_parse != nullptr) next_parse(state, query, jumble);
}

// The arguments of this and of run_executor differ between versions.
template <class... Arguments>
PlannedStmt* plan(Arguments... arguments) {
  begin_statement();
  pass_gate();
  return next_planner(arguments...);
}

[[gnu::flatten]] void start_executor(QueryDesc* query, int flags) {
  session_state::start_query(query);
  begin_statement();
  next_start(query, flags);
}

template <class... Rest>
[[gnu::flatten]] void run_executor(QueryDesc* query, Rest... rest) {
  begin_statement();
  pass_gate(query);
  const int depth = session_state::enter_statement();
  next_run(query, rest...);
  session_state::leave_statement(depth, query);
}

void finish_executor(QueryDesc* query) {
  const int depth = session_state::enter_statement();
  next_finish(query);
  session_state::leave_statement(depth, query);
}

void follow_transaction(XactEvent event, void* /*argument*/) {
  if (me.activity == nullptr) {
    if (event == XACT_EVENT_PRE_COMMIT) log_in_at_first_commit();
  } else if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
    session_state::before_commit();
    begin_commit();
  } else {
    session_state::forget_transaction();
    track_transaction_end(event == XACT_EVENT_ABORT);
  }
}

}  // namespace

void install_hooks() {
  next_parse = std::exchange(post_parse_analyze_hook, after_parse);
  next_planner = chain_hook(planner_hook, plan, standard_planner);
  next_start = chain_hook(ExecutorStart_hook, start_executor, standard_ExecutorStart);
  next_run = chain_hook(ExecutorRun_hook, run_executor, standard_ExecutorRun);
  next_finish = chain_hook(ExecutorFinish_hook, finish_executor, standard_ExecutorFinish);
  RegisterXactCallback(follow_transaction, nullptr);
}

}  // namespace pool_manager
