// A check hook clamps each new value, and keeps what the session asked for in the setting's
// `extra`. PostgreSQL carries that along with the value through RESET, SET LOCAL, savepoints and
// function calls, so after a policy change every saved value can be worked out afresh.
#include "enforce/clamp.h"

#include "events/events.h"
#include "platform/chain.h"
#include "platform/compat.h"
#include "platform/guard.h"
#include "policy/publish.h"
#include "sessions/login.h"

namespace pool_manager {
namespace {

using core::Setting;

struct Clamped {
  const char* name;
  Setting timeout;
  std::optional<TimeoutId> timer;
  config_int* guc = nullptr;  // null where this version lacks the setting
  GucIntCheckHook next_check = nullptr;
  int own_default = 0;  // what PostgreSQL alone would have given the session
  bool reported = false;
};

constexpr Clamped clamp_of(Setting timeout, std::optional<TimeoutId> timer) {
  return {core::info_of(timeout).name, timeout, timer};
}

std::array<Clamped, 6> clamped{{
    clamp_of(Setting::TransactionTimeout, std::nullopt),
    clamp_of(Setting::StatementTimeout, STATEMENT_TIMEOUT),
    clamp_of(Setting::LockTimeout, LOCK_TIMEOUT),
    clamp_of(Setting::IdleInTransactionTimeout, IDLE_IN_TRANSACTION_SESSION_TIMEOUT),
    clamp_of(Setting::IdleSessionTimeout, IDLE_SESSION_TIMEOUT),
    {core::kNativeTransactionTimeout, Setting::TransactionTimeout, compat::kTransactionTimer},
}};

// A session that was never under enforcement is left exactly as PostgreSQL set it up.
bool ever_enforced = false;
SignalHandler next_alarm_handler = nullptr;

std::optional<int> requested(const void* extra) {
  return extra != nullptr ? std::optional(*static_cast<const int*>(extra)) : std::nullopt;
}

int effective(const Clamped& setting, const void* extra) {
  const int limit = me.policy.effective(setting.timeout, requested(extra));
  // Outside enforcement, a limit given under our name must not arm PostgreSQL's own timer.
  const bool is_native_default =
      setting.name == core::kNativeTransactionTimeout && extra == nullptr;
  return is_native_default && !me.policy.enforced() &&
                 core::stricter(setting.timeout, limit, setting.own_default)
             ? setting.own_default
             : limit;
}

void report_excess(Clamped& setting, int request) {
  if (setting.reported || !me.policy.exceeds_ceiling(setting.timeout, request)) return;
  setting.reported = true;
  const char* rule = core::rule_name(setting.timeout);
  const int ceiling = me.policy.ceiling(setting.timeout);
  const char* limit = make_text([&] { return core::format_value(setting.timeout, ceiling); });
  core::Event event = session_event(me.slot, me.policy.enforced() ? "clamp" : "observe", rule);
  event.detail =
      psprintf("Role \"%s\" has %s = %s, and the session asked for %s.", event.role.c_str(), rule,
               limit, make_text([&] { return core::format_value(setting.timeout, request); }));
  record_event(event, Fold::Always);
  if (!me.policy.enforced()) return;
  ereport(WARNING, (errmsg("%s is held to %s by pool_manager", setting.name, limit),
                    errdetail_internal("%s", event.detail.c_str()),
                    errhint("A session may tighten its role's baseline, but not loosen it.")));
}

bool check(Clamped& setting, int* value, void** extra, GucSource source) {
  if (setting.next_check != nullptr && !setting.next_check(value, extra, source)) return false;
  if (source == PGC_S_TEST) return true;
  if (source == PGC_S_CLIENT || source == PGC_S_SESSION) {
    *extra = compat::allocate_guc_extra(sizeof(int));
    if (*extra == nullptr) return false;
    *static_cast<int*>(*extra) = *value;
    if (me.activity != nullptr) report_excess(setting, *value);
  } else if (source >= setting.guc->gen.reset_source) {
    setting.own_default = *value;
  }
  if (me.activity != nullptr && me.policy.enforced()) *value = effective(setting, *extra);
  return true;
}

// A timer that is not running stays so, and the worker keeps that limit until the next statement.
void move_timer(TimeoutId timer, int from, int to) {
  if (from == to || !get_timeout_active(timer)) return;
  if (to == 0) return disable_timeout(timer, false);
  enable_timeout_at(timer, TimestampTzPlusMilliseconds(get_timeout_finish_time(timer),
                                                       static_cast<int64>(to) - from));
}

// A backend that is busy in one statement cannot adopt a looser policy. Its old timer is overruled
// as it fires, and the worker keeps the new limit.
void handle_alarm(int signal) {
  const bool was_cancelled = QueryCancelPending != 0;
  next_alarm_handler(signal);
  if (was_cancelled || QueryCancelPending == 0 || me.activity == nullptr ||
      my_policy_is_current()) {
    return;
  }
  const core::Policy& latest = identities[me.slot].policy;
  bool overruled = false;
  for (const Clamped& setting : clamped) {
    const bool cancels =
        setting.timeout == Setting::StatementTimeout || setting.timeout == Setting::LockTimeout;
    if (!cancels || !get_timeout_indicator(*setting.timer, false)) continue;
    const int limit = latest.effective(setting.timeout, requested(setting.guc->gen.extra));
    if (!core::stricter(setting.timeout, *setting.guc->variable, limit)) return;
    overruled = get_timeout_indicator(*setting.timer, true);
  }
  if (overruled) QueryCancelPending = 0;
}

void apply_policy() {
  if (me.policy.enforced() && !std::exchange(ever_enforced, true)) {
    chain_signal(SIGALRM, handle_alarm, next_alarm_handler);
  }
  if (!ever_enforced) return;
  for (const Clamped& setting : clamped) {
    config_int* guc = setting.guc;
    if (guc == nullptr) continue;
    const int before = std::exchange(*guc->variable, effective(setting, guc->gen.extra));
    guc->reset_val = effective(setting, guc->reset_extra);
    for (GucStack* saved = guc->gen.stack; saved != nullptr; saved = saved->prev) {
      saved->prior.val.intval = effective(setting, saved->prior.extra);
      saved->masked.val.intval = effective(setting, saved->masked.extra);
    }
    if (setting.timer) move_timer(*setting.timer, before, *guc->variable);
  }
}

void clamp_startup_options() {
  for (Clamped& setting : clamped) {
    if (setting.guc == nullptr) continue;
    if (const std::optional<int> request = requested(setting.guc->gen.extra)) {
      report_excess(setting, *request);
    }
  }
  apply_policy();
}

template <size_t... Index>
constexpr std::array<GucIntCheckHook, sizeof...(Index)> check_hooks(
    std::index_sequence<Index...> /*all*/) {
  return {[](int* value, void** extra, GucSource source) {
    return check(clamped[Index], value, extra, source);
  }...};
}

}  // namespace

void install_clamp() {
  const auto hooks = check_hooks(std::make_index_sequence<clamped.size()>());
  for (size_t i = 0; i < clamped.size(); ++i) {
    Clamped& setting = clamped[i];
    setting.guc = reinterpret_cast<config_int*>(compat::find_guc(setting.name));
    if (setting.guc == nullptr) continue;
    setting.own_default = setting.guc->reset_val;
    setting.next_check = std::exchange(setting.guc->check_hook, hooks[i]);
  }
  on_login.add(clamp_startup_options);
  on_policy_adopted.add(apply_policy);
}

int session_transaction_timeout() { return *clamped.front().guc->variable; }

}  // namespace pool_manager
