#include "pooler/renew.h"

#include "pooler/ask.h"

namespace pool_manager {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// Under the hold, the pools of a quiet database take its one connection from each other, by ever
// new logins. Left alone, they have what they need within this time.
constexpr milliseconds kBeforeHold(500);
// The same reload may take away someone's access.
constexpr milliseconds kLongestDelay(3000);
constexpr milliseconds kConsoleTimeout(2000);
constexpr microseconds kShortestPause(2000);

bool awaits_reload(const PoolerProcess& process) {
  return process.state() == PoolerState::running && !process.renewal().empty();
}

bool is_held(const PoolerProcess& process) {
  return process.state() == PoolerState::running && process.holds_logins();
}

bool has_login(const ConsoleTable& pools, const core::pooler::Renewal& renewal) {
  for (int row = 0; row < pools.row_count; ++row) {
    if (pools.number(row, "sv_login") > 0 &&
        guarded([&] { return renewal.covers(pools.text(row, "database")); })) {
      return true;
    }
  }
  return false;
}

void reload(PoolerProcess& process) {
  guarded([&] { process.reload_now(); });
}

std::span<Answer> ask_waiting(Supervisor& supervisor, const char* command,
                              Clock::time_point start) {
  const auto left = std::chrono::ceil<milliseconds>(start + kLongestDelay - Clock::now());
  return ask_processes(supervisor, awaits_reload, command, std::min(left, kConsoleTimeout));
}

// Meanwhile, reloads each process that is silent, or is held and has no login left.
void await_logins(Supervisor& supervisor, Clock::time_point start, milliseconds patience) {
  for (;;) {
    bool is_busy = false;
    with_scratch_memory([&] {
      for (const Answer& answer : ask_waiting(supervisor, "SHOW POOLS", start)) {
        if (answer.table != nullptr && has_login(*answer.table, answer.process->renewal())) {
          is_busy = true;
        } else if (answer.table == nullptr || answer.process->holds_logins()) {
          reload(*answer.process);
        }
      }
    });
    const auto waited = std::chrono::ceil<microseconds>(Clock::now() - start);
    if (!is_busy || waited >= patience) return;
    // Older releases log each visit, into a pipe that nothing empties in the meantime.
    pg_usleep(std::max(kShortestPause, waited / 20).count());
  }
}

void hold_logins(Supervisor& supervisor, Clock::time_point start) {
  for (const Answer& answer : ask_waiting(supervisor, "SET max_db_connections = 1", start)) {
    answer.process->set_holds_logins(true);
    if (answer.table == nullptr) reload(*answer.process);
  }
}

// The reload ends a hold, unless it failed or a stalled process took the command only after it.
void end_holds(Supervisor& supervisor) {
  const char* command = make_text([&] {
    return "SET max_db_connections = " + supervisor.written_option("max_db_connections");
  });
  for (const Answer& answer : ask_processes(supervisor, is_held, command, kConsoleTimeout)) {
    answer.process->set_holds_logins(answer.table == nullptr);
  }
}

}  // namespace

void renew_connections(Supervisor& supervisor) {
  std::vector<PoolerProcess>& processes = supervisor.processes();
  const Clock::time_point start = Clock::now();
  if (std::ranges::any_of(processes, is_held)) end_holds(supervisor);
  if (std::ranges::any_of(processes, awaits_reload)) {
    await_logins(supervisor, start, kBeforeHold);
    hold_logins(supervisor, start);
    await_logins(supervisor, start, kLongestDelay);
  }
  for (PoolerProcess& process : processes) {
    if (!process.renewal().empty()) reload(process);
  }
}

}  // namespace pool_manager
