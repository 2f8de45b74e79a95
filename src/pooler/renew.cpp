#include "pooler/renew.h"

#include "console/client.h"
#include "platform/guard.h"
#include "pooler/shared.h"

namespace pool_manager {
namespace {

// Under the hold, the pools of a quiet database take its one connection from each other, by ever
// new logins. Left alone, they have what they need within this time.
constexpr std::chrono::milliseconds kBeforeHold(500);
// The same reload may take away someone's access.
constexpr std::chrono::seconds kLongestDelay(3);
constexpr std::chrono::seconds kConsoleTimeout(2);
constexpr long kPollMicroseconds = 2000;

constexpr const char* kHoldLogins = "SET max_db_connections = 1";  // until the next reload

bool has_login(const ConsoleTable& pools, const core::pooler::Renewal& renewal) {
  for (int row = 0; row < pools.row_count; ++row) {
    if (pools.number(row, "sv_login") > 0 &&
        guarded([&] { return renewal.covers(pools.text(row, "database")); })) {
      return true;
    }
  }
  return false;
}

// Says whether the console answered.
bool await_logins(const Console& console, const core::pooler::Renewal& renewal,
                  Clock::time_point deadline) {
  for (;; pg_usleep(kPollMicroseconds)) {
    bool answered = false;
    bool is_busy = false;
    with_scratch_memory([&] {
      const ConsoleReply reply = ask_console(console, {"SHOW POOLS"}, kConsoleTimeout);
      answered = reply.error == nullptr;
      is_busy = answered && has_login(reply.tables[0], renewal);
    });
    if (!is_busy || Clock::now() >= deadline) return answered;
  }
}

void hold_logins(PoolerProcess& process, const Console& console, Clock::time_point start) {
  if (!await_logins(console, process.renewal(), start + kBeforeHold)) return;
  if (ask_console(console, {kHoldLogins}, kConsoleTimeout).error == nullptr) {
    await_logins(console, process.renewal(), start + kLongestDelay);
  } else {
    process.reload_once_heard();  // it may take the command only after the reload
  }
}

}  // namespace

void renew_connections(Supervisor& supervisor) {
  const Clock::time_point start = Clock::now();
  std::vector<PoolerProcess>& processes = supervisor.processes();
  const int count = static_cast<int>(processes.size());
  for (int i = 0; i < count; ++i) {
    PoolerProcess& process = processes[i];
    if (process.renewal().empty()) continue;
    if (process.state() == PoolerState::running) {
      hold_logins(process, console_of(i, count, supervisor.port()), start);
    }
    guarded([&] { process.reload_now(); });
  }
}

}  // namespace pool_manager
