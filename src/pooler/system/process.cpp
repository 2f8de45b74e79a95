#include "pooler/system/process.h"

#include <csignal>
#include <utility>

#include "pooler/system/program.h"

namespace pool_manager {

using core::pooler::IniSpec;
using core::pooler::Problem;
using core::pooler::then_reload;

namespace {

// One for each resize and, from older releases, one for each visit to the console.
bool is_routine(const std::string& message) {
  constexpr std::string_view kVisit = " pgbouncer access from unix socket";
  return message.starts_with("LOG got SIGHUP") ||
         (message.starts_with("LOG ") && message.ends_with(kVisit));
}

}  // namespace

PoolerState PoolerProcess::state() const {
  if (!child_) return PoolerState::down;
  if (stop_by_) return PoolerState::stopping;
  if (silences_ >= kHungAfterSilences) return PoolerState::hung;
  return is_up_ ? PoolerState::running : PoolerState::starting;
}

std::optional<Problem> PoolerProcess::problem() const {
  if (state() == PoolerState::hung) {
    return Problem{true, "pooler_hung", "PgBouncer process " + std::to_string(pid()),
                   "it does not answer, and is replaced after " +
                       std::to_string(kKillAfter.count()) + " s of silence",
                   "SELECT * FROM pool_manager.managed_pooler;"};
  }
  if (state() == PoolerState::running && saturation_.has_lasted()) {
    return Problem{
        false, "pooler_saturated", "PgBouncer process " + std::to_string(pid()),
        "it uses all of the one core that it can use, so its clients wait for it rather "
        "than for the server",
        then_reload("Raise pool_manager.pooler_processes; clients will have to reconnect.")};
  }
  if (failure_.empty()) return std::nullopt;
  return Problem{true, "pooler_down", "PgBouncer", "it " + failure_ + ", and is being restarted",
                 then_reload("If this lasts, see the lines marked pgbouncer in the server log.")};
}

void PoolerProcess::start(Clock::time_point now, std::vector<std::string> command) {
  backoff_.attempted(now);
  child_ = std::make_unique<Child>(std::move(command));
  last_heard_ = now;
  stop_by_.reset();
  is_up_ = needs_reload_ = holds_logins_ = false;
  renewal_ = {};
  silences_ = 0;
  saturation_ = {};
  last_error_.clear();
}

void PoolerProcess::stop(Clock::time_point deadline) {
  failure_.clear();
  backoff_ = {};
  if (child_ && !stop_by_) {
    child_->signal(SIGINT);
    last_heard_ = Clock::now();
  }
  stop_by_ = std::min(deadline, stop_by_.value_or(deadline));
}

void PoolerProcess::reload(const IniSpec& before, const IniSpec& after) {
  needs_reload_ = true;
  renewal_.add(before, after);
}

void PoolerProcess::reload_now() {
  if (!child_ || !is_up_ || stop_by_) return;
  child_->signal(SIGHUP);
  needs_reload_ = false;
  renewal_ = {};
}

void PoolerProcess::answered(Clock::time_point now) {
  last_heard_ = now;
  is_up_ = true;
  silences_ = 0;
  failure_.clear();
  saturation_.note(now, child_->cpu_time());
}

void PoolerProcess::was_silent(Clock::time_point now) {
  if (is_up_ || now - last_heard_ > kStartPatience) ++silences_;
}

void PoolerProcess::tend(Clock::time_point now, std::vector<std::string>& log) {
  if (!child_) return;
  const std::optional<std::string> outcome = child_->outcome();
  bool lost_the_port = false;
  bool is_wrapper = false;  // signals, and the end of this worker, would not reach PgBouncer
  for (const std::string& line : child_->take_lines()) {
    const std::string message = log_message(line);
    if (!is_routine(message)) log.push_back(message);
    if (message.starts_with("FATAL ") || message == line) last_error_ = ": " + message;
    is_wrapper |=
        message.starts_with("LOG process up") && !line.contains("[" + std::to_string(pid()) + "]");
    lost_the_port |=
        message.starts_with("WARNING cannot listen") && message.contains("already in use");
  }
  if (stop_by_) {
    const bool stuck = now - last_heard_ > kStartPatience && child_->has_not_taken(SIGINT);
    if (outcome || stuck || now >= *stop_by_) child_.reset();
  } else if (outcome) {
    fail(now, *outcome + last_error_, log);
  } else if (is_wrapper) {
    fail(now, "is a script that must exec PgBouncer", log);
  } else if (lost_the_port) {
    fail(now, "found its port taken", log);
  } else if (state() == PoolerState::hung && now - last_heard_ > kKillAfter) {
    fail(now, "stopped answering", log);
  } else if (needs_reload_ && renewal_.empty()) {
    reload_now();
  }
}

void PoolerProcess::fail(Clock::time_point now, const std::string& how,
                         std::vector<std::string>& log) {
  log.push_back("process " + std::to_string(pid()) + " " + how);
  child_.reset();
  failure_ = how;
  ++failures_;
  backoff_.failed(now);
}

}  // namespace pool_manager
