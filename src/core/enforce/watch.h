// Follows one session from reading to reading, and says when it is over a limit.
#pragma once

#include "core/policy/policy.h"
#include "core/sessions/reading.h"

namespace pool_manager::core {

enum class Action : uint8_t { Cancel, Terminate };

struct Breach {
  Setting rule;
  Action action;
  int limit;  // milliseconds
  Duration age;
};

class Watch {
 public:
  // The session's own timers get this long to fire first.
  static constexpr Duration kGrace = std::chrono::milliseconds(50);
  // How long a statement may outlive our cancel before its session is ended.
  static constexpr Duration kEscalation = std::chrono::milliseconds(100);

  // Where the session publishes no start time, the first reading stands in: late, never early.
  void update(const Reading& reading, Time now);

  // Set from the second reading that finds an active session waiting on a silent client.
  [[nodiscard]] Time stalled_since() const { return stall_confirmed_ ? stall_start_ : kNoTime; }

  // When the lock wait of the previous reading is over, how long it was seen to last.
  [[nodiscard]] Duration finished_lock_wait() const { return finished_lock_wait_; }

  // How long the session had been in the state that `rule` limits, at the last reading.
  [[nodiscard]] std::optional<Duration> age(Setting rule) const;

  // The breach to act on, if any. Lowers `next_check` to when one could next fall due.
  // `blocking_since` is when the longest wait for this session's locks began.
  std::optional<Breach> judge(const Policy& policy, Time blocking_since, Time& next_check);

 private:
  [[nodiscard]] Time start_of(Setting rule) const;
  [[nodiscard]] bool first_report(Setting rule);
  Action action_for(Setting rule, Time& next_check);

  Reading reading_;
  Time now_;
  Time transaction_seen_;
  Time statement_seen_;
  Time stall_start_;
  Time cancelled_at_;
  Duration finished_lock_wait_{};
  bool stall_confirmed_ = false;
  std::array<bool, kTimeoutCount> reported_{};
};

}  // namespace pool_manager::core
