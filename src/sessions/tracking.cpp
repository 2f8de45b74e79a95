// No hook runs when a message arrives, so work is noticed at its first statement hook or its first
// reply. Times are those that the server has taken anyway; the usual path reads no clock.
#include "sessions/tracking.h"

#include "platform/utility_hook.h"
#include "sessions/login.h"
#include "sessions/pools.h"
#include "sessions/registry.h"

extern "C" {
#include "access/xact.h"
#include "libpq/libpq.h"
}

namespace pool_manager {
namespace {

using core::Counter;
using core::Setting;
using core::State;

struct Progress {
  Time hold_start;  // since when the client has held the connection; kNoTime while it is free
  Time received;    // the first message of this round trip
  // The latest message when the last statement, transaction or round trip ended. What begins
  // within that same message has no timestamp of its own.
  Time statement_ended_in;
  Time transaction_ended_in;
  Time ready_after;
  Duration longest_pause{};
  bool in_statement = false;
  bool in_transaction = false;
  bool announced = false;  // on_transaction_running has run since the last error
  bool executed = false;   // a statement has run since the last transaction was counted
  bool ended = false;      // a transaction has ended that is not counted yet
  bool aborted = false;
  volatile bool committing = false;
};
Progress progress;

const PQcommMethods* socket_methods = nullptr;
PQcommMethods watched_methods;

Time message_time() { return to_time(GetCurrentStatementStartTimestamp()); }

[[gnu::cold, gnu::noinline]] void record_long(Setting timeout, Duration duration) {
  durations_of(me.activity->pool, timeout).record(duration);
}

void record(Setting timeout, Duration duration) {
  if (duration >= core::Durations::kShortest) record_long(timeout, duration);
}

void end_pause(Activity& activity, Time until) {
  const Time since = activity.idle_since.get();
  if (since == kNoTime) return;
  const Duration pause = std::max(until - since, Duration::zero());
  if (activity.state.get() == State::Idle) return record(Setting::IdleSessionTimeout, pause);
  activity.count(Counter::IdleInTransactionMicros, pause.count());
  progress.longest_pause = std::max(progress.longest_pause, pause);
}

void end_period(Activity& activity, Time now) {
  if (activity.state.get() == State::Active) {
    record(Setting::StatementTimeout, now - progress.received);
  } else {
    end_pause(activity, now);
  }
}

void begin_round_trip(Activity& activity) {
  progress.received = message_time();
  end_pause(activity, progress.received);
  if (progress.hold_start == kNoTime) progress.hold_start = progress.received;
  activity.state.set(State::Active);
  activity.step.add(1);
}

void begin_transaction(Activity& activity) {
  if (!progress.in_transaction) {
    if (!IsTransactionOrTransactionBlock()) return;
    const Time start = to_time(GetCurrentTransactionStartTimestamp());
    activity.transaction_start.set(start > progress.transaction_ended_in ? start : current_time());
    activity.transaction.add(1);
    progress.in_transaction = true;
  }
  progress.announced = true;
  on_transaction_running();
}

void note_work(Activity& activity) {
  if (activity.state.get() != State::Active) begin_round_trip(activity);
  if (!progress.announced) begin_transaction(activity);
}

void end_transaction(Activity& activity) {
  progress.transaction_ended_in = message_time();
  activity.transaction_start.set(kNoTime);
  activity.transaction.add(1);
  progress.announced = false;
  if (std::exchange(progress.in_transaction, false)) on_transaction_end();
}

// Counts as the client would: a CALL or VACUUM that commits many times is one transaction.
void settle_transaction(Activity& activity) {
  if (!progress.ended || IsAbortedTransactionBlockState()) return;
  if (progress.aborted && progress.in_transaction) end_transaction(activity);
  if (progress.executed) {
    activity.count(Counter::Transactions);
    if (progress.aborted) activity.count(Counter::Rollbacks);
  }
  progress.ended = progress.aborted = progress.executed = false;
}

void end_statement(Activity& activity) {
  progress.in_statement = false;
  progress.statement_ended_in = message_time();
  activity.statement_start.set(kNoTime);
  activity.copying_in.set(false);
  activity.step.add(1);
}

void complete_statement(Activity& activity) {
  if (activity.state.get() != State::Active) begin_round_trip(activity);
  activity.count(Counter::Statements);
  progress.executed = true;
  settle_transaction(activity);
  if (!progress.announced) begin_transaction(activity);
  end_statement(activity);
}

void fail_statement(Activity& activity) {
  progress.announced = false;
  progress.committing = false;
  if (!is_working()) return;  // the error that ends an idle session
  note_work(activity);
  activity.count(Counter::Statements);
  progress.executed = true;
  end_statement(activity);
}

void release_connection(Activity& activity, Time now) {
  const Duration held =
      std::max(now - std::exchange(progress.hold_start, kNoTime), Duration::zero());
  activity.count(Counter::HoldMicros, held.count());
  activity.transaction.add(1);
  record(Setting::TransactionTimeout, held);
  record(Setting::IdleInTransactionTimeout, std::exchange(progress.longest_pause, {}));
}

void finish_round_trip(Activity& activity, char status) {
  const Time now =
      pgstat_track_activities ? to_time(MyBEEntry->st_state_start_timestamp) : current_time();
  const State state = status == 'I'   ? State::Idle
                      : status == 'T' ? State::IdleInTransaction
                                      : State::Aborted;
  settle_transaction(activity);
  on_ready_for_query({progress.received, now, state});
  end_period(activity, now);
  if (state == State::Idle && progress.hold_start != kNoTime) release_connection(activity, now);
  progress.ready_after = message_time();
  activity.idle_since.set(now);
  activity.state.set(state);
  end_statement(activity);
}

void end_message(Activity& activity) {
  note_work(activity);
  end_statement(activity);
}

void begin_copy(Activity& activity) { activity.copying_in.set(true); }

int pass_on(char type, const char* body, size_t length) {
  return socket_methods->putmessage(type, body, length);
}

template <void (*Note)(Activity&)>
[[gnu::flatten]] int put_after(char type, const char* body, size_t length) {
  Note(*me.activity);
  return pass_on(type, body, length);
}

[[gnu::flatten]] int put_ready(char type, const char* body, size_t length) {
  finish_round_trip(*me.activity, body[0]);
  return pass_on(type, body, length);
}

// By message type, as in the protocol's "Message Formats".
constexpr auto kSenders = [] {
  std::array<decltype(&pass_on), UCHAR_MAX + 1> senders{};
  for (auto& sender : senders) sender = pass_on;
  senders['Z'] = put_ready;
  senders['E'] = put_after<fail_statement>;
  senders['G'] = put_after<begin_copy>;
  // CommandComplete, PortalSuspended and FunctionCallResponse.
  senders['C'] = senders['s'] = senders['V'] = put_after<complete_statement>;
  // ParseComplete, BindComplete, ParameterDescription and EmptyQueryResponse.
  senders['1'] = senders['2'] = senders['t'] = senders['I'] = put_after<end_message>;
  return senders;
}();

int put_message(char type, const char* body, size_t length) {
  if (me.activity == nullptr) return pass_on(type, body, length);
  me.activity->messages.add(1);
  return kSenders[static_cast<unsigned char>(type)](type, body, length);
}

void begin_utility(Node* statement) {
  begin_statement();
  if (me.activity == nullptr || !IsA(statement, TransactionStmt)) return;
  const TransactionStmtKind kind = castNode(TransactionStmt, statement)->kind;
  if (kind == TRANS_STMT_COMMIT_PREPARED || kind == TRANS_STMT_ROLLBACK_PREPARED) begin_commit();
}

// A transaction that ends with its session has held the connection like any other.
void count_last_transaction() {
  if (progress.hold_start == kNoTime) return;
  Activity& activity = *me.activity;
  const Time now = current_time();
  end_period(activity, now);
  if (progress.in_transaction || progress.executed) activity.count(Counter::Transactions);
  if (progress.in_transaction || progress.aborted) activity.count(Counter::Rollbacks);
  release_connection(activity, now);
}

void watch_messages() {
  progress.ready_after = message_time();
  socket_methods = PqCommMethods;
  watched_methods = *socket_methods;
  watched_methods.putmessage = put_message;
  PqCommMethods = &watched_methods;
}

}  // namespace

void begin_statement() {
  if (progress.in_statement && progress.announced) return;
  if (me.activity == nullptr) return;
  note_work(*me.activity);
  if (std::exchange(progress.in_statement, true)) return;
  const Time start = message_time();
  me.activity->statement_start.set(start > progress.statement_ended_in ? start : current_time());
}

void begin_commit() {
  progress.committing = true;
  on_commit_start();
}

void track_transaction_end(bool aborted) {
  progress.committing = false;
  // An idle backend runs a transaction of its own to catch up with catalog changes.
  if (!progress.in_transaction && !is_working()) return;
  progress.ended = true;
  progress.aborted = aborted;
  // A block that fails stays open until the client rolls it back.
  if (!aborted || !IsTransactionBlock()) end_transaction(*me.activity);
}

void install_tracking() {
  on_login.add(watch_messages);
  on_logout.add(count_last_transaction);
  before_utility.add(begin_utility);
}

bool is_committing() { return progress.committing; }

bool is_working() {
  return me.activity->state.get() == State::Active || message_time() != progress.ready_after;
}

}  // namespace pool_manager
