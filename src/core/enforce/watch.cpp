#include "core/enforce/watch.h"

#include <algorithm>
#include <utility>

namespace pool_manager::core {
namespace {

// The rules that end a session come first: a cancel would be wasted on it.
constexpr std::array<Setting, kTimeoutCount> kRuleOrder{
    Setting::TransactionTimeout, Setting::IdleInTransactionTimeout, Setting::IdleBlockerTimeout,
    Setting::IdleSessionTimeout, Setting::StatementTimeout,         Setting::LockTimeout};

Time or_else(Time time, Time fallback) { return time != kNoTime ? time : fallback; }

}  // namespace

void Watch::update(const Reading& reading, Time now) {
  const bool same_step = reading.step == reading_.step && reading.state == reading_.state;
  const bool same_transaction = reading.transaction_token() == reading_.transaction_token();

  if (!same_transaction) transaction_seen_ = now;
  // Between two messages of the extended protocol, no statement runs.
  if (!same_step || reading.wait == Wait::ClientRead || reading_.wait == Wait::ClientRead) {
    statement_seen_ = now;
  }
  if (!same_step) cancelled_at_ = kNoTime;
  for (const Setting rule : kTimeouts) {
    const bool same = rule == Setting::TransactionTimeout ? same_transaction : same_step;
    if (!same) reported_[index_of(rule)] = false;
  }

  const bool waiting =
      reading.state == State::Active && is_client_wait(reading.wait) && !reading.opaque_copy;
  stall_confirmed_ =
      waiting && stall_start_ != kNoTime && same_step && reading.progress == reading_.progress;
  if (!stall_confirmed_) stall_start_ = waiting ? now : kNoTime;

  const bool lock_wait_over =
      reading_.lock_wait_start != kNoTime && reading.lock_wait_start != reading_.lock_wait_start;
  finished_lock_wait_ = lock_wait_over ? now_ - reading_.lock_wait_start : Duration::zero();

  reading_ = reading;
  reading_.stalled_since = stalled_since();
  now_ = now;
}

Time Watch::start_of(Setting rule) const {
  const bool idle = reading_.state == State::Idle;
  switch (rule) {
    case Setting::StatementTimeout:
      return reading_.state == State::Active ? or_else(reading_.statement_start, statement_seen_)
                                             : kNoTime;
    case Setting::LockTimeout:
      return reading_.lock_wait_start;
    case Setting::TransactionTimeout:
      return idle ? kNoTime : or_else(reading_.transaction_start, transaction_seen_);
    case Setting::IdleSessionTimeout:
      return idle ? reading_.idle_since : kNoTime;
    default:
      return reading_.waiting_on_client_since();
  }
}

std::optional<Duration> Watch::age(Setting rule) const {
  const Time start = start_of(rule);
  return start == kNoTime ? std::nullopt : std::optional(now_ - start);
}

bool Watch::first_report(Setting rule) { return !std::exchange(reported_[index_of(rule)], true); }

Action Watch::action_for(Setting rule, Time& next_check) {
  if (rule == Setting::LockTimeout) return Action::Cancel;
  if (rule != Setting::StatementTimeout) return Action::Terminate;
  cancelled_at_ = or_else(cancelled_at_, now_);
  if (now_ >= cancelled_at_ + kEscalation) return Action::Terminate;
  next_check = std::min(next_check, cancelled_at_ + kEscalation);
  return Action::Cancel;
}

std::optional<Breach> Watch::judge(const Policy& policy, Time blocking_since, Time& next_check) {
  if (policy.baseline == Baseline::Exempt) return std::nullopt;
  for (const Setting rule : kRuleOrder) {
    const int limit = policy.ceiling(rule);
    Time start = start_of(rule);
    if (limit == 0 || start == kNoTime) continue;
    if (rule == Setting::IdleBlockerTimeout) {
      if (blocking_since == kNoTime) continue;
      start = std::max(start, blocking_since);
    }
    const bool has_own_timer = rule != Setting::IdleBlockerTimeout && !stall_confirmed_;
    const Time due =
        start + std::chrono::milliseconds(limit) + (has_own_timer ? kGrace : Duration::zero());
    if (now_ < due) {
      next_check = std::min(next_check, due);
    } else if (policy.enforced()) {
      const bool cancel_on_its_way = rule == Setting::StatementTimeout && cancelled_at_ != kNoTime;
      const Action action = action_for(rule, next_check);
      if (action == Action::Cancel && cancel_on_its_way) continue;
      return Breach{rule, action, limit, now_ - start};
    } else if (first_report(rule)) {
      return Breach{rule, Action::Cancel, limit, now_ - start};
    }
  }
  return std::nullopt;
}

}  // namespace pool_manager::core
