// One PgBouncer process, kept running. Nothing here calls PostgreSQL.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/pooler/pool.h"
#include "core/pooler/renewal.h"
#include "core/pooler/saturation.h"
#include "pooler/system/child.h"

namespace pool_manager {

enum class PoolerState : uint8_t { down, starting, running, hung, stopping };

class PoolerProcess {
 public:
  static constexpr int kHungAfterSilences = 2;
  static constexpr std::chrono::seconds kKillAfter{20};
  static constexpr std::chrono::seconds kStartPatience{3};

  [[nodiscard]] PoolerState state() const;
  [[nodiscard]] int pid() const { return child_ ? child_->pid() : 0; }
  [[nodiscard]] int failures() const { return failures_; }
  [[nodiscard]] bool is_saturated() const { return child_ && saturation_.is_full(); }
  [[nodiscard]] bool is_due(Clock::time_point now) const { return !child_ && backoff_.is_due(now); }
  [[nodiscard]] std::optional<core::pooler::Problem> problem() const;

  void start(Clock::time_point now, std::vector<std::string> command);
  // Lets running transactions finish, and kills the process at `deadline`.
  void stop(Clock::time_point deadline);
  // The reload happens in tend(), unless it replaces connections: then it waits for reload_now().
  void reload(const core::pooler::IniSpec& before, const core::pooler::IniSpec& after);
  void reload_now();
  [[nodiscard]] const core::pooler::Renewal& renewal() const { return renewal_; }
  // Whether it may have been told to open no more connections.
  [[nodiscard]] bool holds_logins() const { return holds_logins_; }
  void set_holds_logins(bool holds) { holds_logins_ = holds; }

  // The result of asking its console.
  void answered(Clock::time_point now);
  void was_silent(Clock::time_point now);

  // Reloads, reaps or kills it as needed, and adds what it has logged to `log`.
  void tend(Clock::time_point now, std::vector<std::string>& log);

 private:
  void fail(Clock::time_point now, const std::string& how, std::vector<std::string>& log);

  std::unique_ptr<Child> child_;
  core::pooler::Backoff backoff_;
  core::pooler::Saturation saturation_;
  Clock::time_point last_heard_;
  std::optional<Clock::time_point> stop_by_;
  bool is_up_ = false;  // until then, SIGHUP would end it
  bool needs_reload_ = false;
  bool holds_logins_ = false;
  core::pooler::Renewal renewal_;
  int silences_ = 0;
  int failures_ = 0;
  std::string last_error_;  // in its log
  std::string failure_;     // how it last ended, until it answers again
};

}  // namespace pool_manager
