// The timer is left running from one transaction to the next, and moves itself on when it finds
// a younger one. Short transactions therefore never pay for arming it.
#include "enforce/transaction_timer.h"

#include "enforce/clamp.h"
#include "enforce/sentence.h"
#include "platform/compat.h"
#include "platform/utility_hook.h"
#include "policy/publish.h"
#include "sessions/registry.h"
#include "sessions/tracking.h"

extern "C" {
#include "access/xact.h"
}

namespace pool_manager {
namespace {

TimeoutId timer = MAX_TIMEOUTS;
int armed_limit = 0;  // while the timer runs, it is early enough for this limit

Time deadline() {
  const Time start = me.activity->transaction_start.get();
  const int limit = session_transaction_timeout();
  if (start == kNoTime || limit == 0 || !me.policy.enforced()) return kNoTime;
  return start + std::chrono::milliseconds(limit);
}

void arm_at(Time due) {
  armed_limit = session_transaction_timeout();
  enable_timeout_at(timer, to_timestamp(due));
}

void expire() {
  // The worker knows a newer policy than this backend has had the chance to adopt.
  if (me.activity == nullptr || !my_policy_is_current()) return;
  const Time due = deadline();
  if (due == kNoTime) return;
  const Time now = current_time();
  if (now < due) return arm_at(due);
  if (is_committing() || !(IsTransactionState() || IsAbortedTransactionBlockState())) return;
  carry_out({core::Action::Terminate, core::Setting::TransactionTimeout,
             session_transaction_timeout(), now - me.activity->transaction_start.get()});
}

[[gnu::noinline]] void arm() {
  const Time due = deadline();
  if (due == kNoTime) return;
  if (timer == MAX_TIMEOUTS) timer = RegisterTimeout(USER_TIMEOUT, expire);
  if (!get_timeout_active(timer) || armed_limit != session_transaction_timeout()) arm_at(due);
  // PostgreSQL's own timer would not follow a looser policy, nor spare COMMIT PREPARED.
  if (compat::kTransactionTimer && get_timeout_active(*compat::kTransactionTimer) &&
      to_time(get_timeout_finish_time(*compat::kTransactionTimer)) >= due) {
    disable_timeout(*compat::kTransactionTimer, false);
  }
}

}  // namespace

void install_transaction_timer() {
  on_policy_adopted.add(arm);
  after_utility.add([](NodeTag statement) {
    if (statement == T_VariableSetStmt && me.activity != nullptr) arm_transaction_timer();
  });
}

void arm_transaction_timer() {
  const int limit = session_transaction_timeout();
  if (limit == 0) return;
  const bool native = compat::kTransactionTimer && get_timeout_active(*compat::kTransactionTimer);
  if (native || limit != armed_limit || !get_timeout_active(timer)) arm();
}

}  // namespace pool_manager
