#include "enforce/sentence.h"

#include "events/events.h"
#include "locks/lock_waits.h"
#include "platform/compat.h"
#include "platform/guard.h"
#include "sessions/login.h"
#include "sessions/registry.h"

extern "C" {
#include "libpq/libpq-be.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/wait_event.h"
}

namespace pool_manager {
namespace {

using core::Action;
using core::Setting;

// PostgreSQL's own code and wording for each timeout, so that drivers react as they already do.
struct Wording {
  int code;
  const char* cancel;
  const char* terminate;
};
constexpr std::array<Wording, core::kTimeoutCount> kWordings{{
    {ERRCODE_QUERY_CANCELED, "canceling statement due to statement timeout",
     "terminating connection due to statement timeout"},
    {ERRCODE_LOCK_NOT_AVAILABLE, "canceling statement due to lock timeout", nullptr},
    {ERRCODE_IDLE_IN_TRANSACTION_SESSION_TIMEOUT, nullptr,
     "terminating connection due to idle-in-transaction timeout"},
    {ERRCODE_IDLE_SESSION_TIMEOUT, nullptr, "terminating connection due to idle-session timeout"},
    {compat::kTransactionTimeoutCode, nullptr, "terminating connection due to transaction timeout"},
    {ERRCODE_IDLE_IN_TRANSACTION_SESSION_TIMEOUT, nullptr,
     "terminating connection because its idle transaction blocks other sessions"},
}};

Sentence current{};
uint64_t sentenced_step = 0;
volatile sig_atomic_t sentence_pending = 0;
emit_log_hook_type next_log_hook = nullptr;

const char* message_for(Setting rule, Action action) {
  const Wording& wording = kWordings[core::index_of(rule)];
  return action == Action::Cancel ? wording.cancel : wording.terminate;
}

const char* action_name(Action action) { return action == Action::Cancel ? "cancel" : "terminate"; }

bool is_message(const ErrorData& error, const char* message) {
  return message != nullptr && error.message_id != nullptr &&
         strcmp(error.message_id, message) == 0;
}

// The error that our own interrupt raised, rather than one that came first.
bool is_our_interrupt(const ErrorData& error) {
  if (sentence_pending == 0) return false;
  if (current.action == Action::Terminate) return error.sqlerrcode == ERRCODE_ADMIN_SHUTDOWN;
  return sentenced_step == me.activity->step.get() &&
         is_message(error, "canceling statement due to user request");
}

// One of PostgreSQL's timers, when it ran to the baseline and not to the session's own tighter
// value.
std::optional<Sentence> native_timeout(const ErrorData& error) {
  const Action action = error.elevel == ERROR ? Action::Cancel : Action::Terminate;
  for (const Setting rule : core::kTimeouts) {
    if (!is_message(error, message_for(rule, action))) continue;
    const char* name = rule == Setting::TransactionTimeout ? core::kNativeTransactionTimeout
                                                           : core::rule_name(rule);
    const int limit = *reinterpret_cast<config_int*>(compat::find_guc(name))->variable;
    if (limit == 0 || limit != me.policy.ceiling(rule)) break;
    return Sentence{action, rule, limit, std::chrono::milliseconds(limit)};
  }
  return std::nullopt;
}

core::Event record(const char* action, const Sentence& sentence) {
  const core::Event event = breach_event(me.slot, action, sentence);
  record_event(event, Fold::AfterMany);
  return event;
}

// Both kinds of error come from a check for interrupts, where no lightweight lock is held.
void explain(ErrorData& error) {
  std::optional<Sentence> sentence;
  if (is_our_interrupt(error)) {
    sentence = current;
    sentence_pending = 0;
  } else if (me.policy.has_limits()) {
    sentence = native_timeout(error);
    if (sentence && !me.policy.enforced()) {
      core::Event event = breach_event(me.slot, "observe", *sentence);
      event.detail = psprintf("%s PostgreSQL's own timeout ended it.", event.detail.c_str());
      return record_event(event, Fold::AfterMany);
    }
  }
  if (!sentence) return;
  error.detail = pstrdup(record(action_name(sentence->action), *sentence).detail.c_str());
  if (!sentence->rule) return;
  error.sqlerrcode = kWordings[core::index_of(*sentence->rule)].code;
  error.message = pstrdup(message_for(*sentence->rule, sentence->action));
}

void intercept_error(ErrorData* error) {
  if (me.activity != nullptr && (error->elevel == ERROR || error->elevel == FATAL)) explain(*error);
  if (next_log_hook != nullptr) next_log_hook(error);
}

// With log_min_messages above FATAL, or a client that has gone, no error passes the hook.
void record_unreported_termination() {
  if (sentence_pending != 0 && current.action == Action::Terminate) record("terminate", current);
}

}  // namespace

void install_sentences() {
  next_log_hook = std::exchange(emit_log_hook, intercept_error);
  on_logout.add(record_unreported_termination);
}

void settle_sentence() {
  if (sentence_pending != 0) CHECK_FOR_INTERRUPTS();
}

void close_sentence() {
  if (sentence_pending == 0) return;
  if (current.action == Action::Terminate) return settle_sentence();
  sentence_pending = 0;  // PostgreSQL drops a cancel that arrives between statements
}

void carry_out(const Sentence& sentence) {
  // While it sends an error, a backend takes no interrupt and still has its locks. A client that
  // has stopped reading could keep it there for ever.
  if (sentence.action == Action::Terminate && MyProc->wait_event_info == WAIT_EVENT_CLIENT_WRITE) {
    shutdown(MyProcPort->sock, SHUT_RDWR);
  }
  if (ProcDiePending != 0 || proc_exit_inprogress) return;
  current = sentence;
  sentenced_step = me.activity->step.get();
  sentence_pending = 1;
  (sentence.action == Action::Terminate ? ProcDiePending : QueryCancelPending) = 1;
  InterruptPending = 1;
  SetLatch(MyLatch);
}

core::Event breach_event(int slot, const char* action, const Sentence& sentence) {
  const char* rule = sentence.rule ? core::rule_name(*sentence.rule) : "administrator";
  core::Event event = session_event(slot, action, rule);
  event.age = sentence.age;
  with_scratch_memory([&] {
    LockWaits& waits = read_lock_waits();
    guarded([&] {
      event.victims = waits.graph.victims_of(slot).count;
      const std::string role = std::string("Role \"") + event.role.c_str() + "\"";
      event.detail = {sentence.rule ? role + " has " + rule + " = " +
                                          core::format_value(*sentence.rule, sentence.limit) +
                                          ", and this took " + core::format_age(sentence.age) + "."
                                    : "An administrator called pool_manager." +
                                          std::string(action) + "() on this session."};
    });
  });
  return event;
}

}  // namespace pool_manager
