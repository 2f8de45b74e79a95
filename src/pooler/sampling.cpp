#include "pooler/sampling.h"

#include "core/sizing/reason.h"
#include "pooler/ask.h"
#include "sizing/sizing.h"

namespace pool_manager {
namespace {

using core::pooler::Observation;
using core::pooler::Observations;
using core::pooler::Roster;

constexpr std::chrono::seconds kConsoleTimeout(3);

void add_row(Observation& pool, const ConsoleTable& table, int row) {
  const auto count = [&](const char* column) {
    return static_cast<int>(table.number(row, column));
  };
  pool.clients += count("cl_active") + count("cl_waiting");
  pool.waiting += count("cl_waiting");
  pool.busy += count("sv_active");
  for (const char* state : {"sv_active", "sv_idle", "sv_used", "sv_tested", "sv_login"}) {
    pool.servers += count(state);
  }
  pool.longest_wait = std::max(pool.longest_wait, count("maxwait") + count("maxwait_us") / 1e6);
}

Observations total_by_pool(std::span<Answer> answers, const Roster& roster) {
  std::map<std::pair<std::string_view, std::string_view>, Observation> by_name;
  for (const Answer& answer : answers) {
    const ConsoleTable& table = *answer.table;
    for (int row = 0; row < table.row_count; ++row) {
      const char* database = table.text(row, "database");
      const char* role = table.text(row, "user");
      if (database != nullptr && role != nullptr) add_row(by_name[{database, role}], table, row);
    }
  }
  Observations seen;
  for (const core::pooler::Pool& pool : roster.pools) {
    const auto found = by_name.find({pool.database, pool.role->name});
    if (found != by_name.end()) seen[pool.scope()] = found->second;
  }
  return seen;
}

bool can_answer(const PoolerProcess& process) {
  return process.state() != PoolerState::down && process.state() != PoolerState::stopping;
}

}  // namespace

Observations* sample_pools(Supervisor& supervisor, const Roster& roster) {
  const std::span<Answer> answers =
      ask_processes(supervisor, can_answer, "SHOW POOLS", kConsoleTimeout);
  bool complete = !answers.empty();
  bool saturated = true;
  for (const Answer& answer : answers) {
    if (answer.table != nullptr) {
      answer.process->answered(Clock::now());
    } else {
      answer.process->was_silent(Clock::now());
      complete = false;
    }
    saturated &= answer.process->is_saturated();
  }
  if (!complete) return nullptr;
  Observations& seen = make_owned([&] { return total_by_pool(answers, roster); });
  for (auto& entry : seen) entry.second.pooler_saturated = saturated;
  return &seen;
}

void add_recommendations(Observations& seen, const Roster& roster, const core::Catalog& catalog) {
  bool needed = false;
  for (const core::pooler::Pool& pool : roster.pools) {
    const auto found = seen.find(pool.scope());
    if (found == seen.end() || found->second.clients + found->second.servers == 0) continue;
    note_pooler_queue(pool.scope(), found->second.waiting, found->second.longest_wait);
    needed |= !pool.fixed && pool.mode != core::PoolMode::Session;
  }
  if (!needed) return;
  const PoolSizes& sizes = pool_sizes(catalog, std::nullopt);
  for (auto& entry : seen) {
    const core::Sizing* sizing = sizes.find(entry.first);
    if (sizing == nullptr) continue;
    Observation& pool = entry.second;
    pool.recommended = sizing->wanted;
    pool.server_bound = sizing->server_bound();
    pool.fills_its_locks = sizing->fills_its_locks();
    pool.recommended_but_for_locks = sizing->wanted_but_for_locks;
    pool.rate = sizing->workload.rate;
    pool.requests = pool.rate * sizing->workload.round_trips;
    guarded([&] { pool.reason = core::brief_reason_for(*sizing); });
  }
}

}  // namespace pool_manager
