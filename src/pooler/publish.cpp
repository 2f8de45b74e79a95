#include "pooler/publish.h"

#include "events/events.h"
#include "platform/guard.h"
#include "pooler/settings.h"
#include "pooler/shared.h"

extern "C" {
#include "utils/builtins.h"
}

namespace pool_manager {
namespace {

using core::pooler::Problem;

template <class Change>
void change_shared(Change change) {
  with_lock(pooler_lock, LW_EXCLUSIVE, [&] { change(*shared_pooler); });
}

void log_line(const char* prefix, const char* text) {
  ereport(LOG, errmsg_internal("%s: %s", prefix, make_text([&] { return core::printable(text); })));
}

}  // namespace

const char* publish_start() {
  std::array<char, 16> random{};
  if (!pg_strong_random(random.data(), random.size())) elog(ERROR, "could not generate a secret");
  const std::span<char> token = allocate<char>(random.size() * 2 + 1);
  hex_encode(random.data(), random.size(), token.data());
  change_shared([&](SharedPooler& shared) {
    shared.worker = MyLatch;
    shared.token = token.data();
  });
  return token.data();
}

void publish_stop() {
  change_shared([](SharedPooler& shared) {
    shared.worker = nullptr;
    shared.token = "";
    shared.processes.clear();
    shared.problems.clear();
    shared.pools.clear();
  });
}

void publish_pools(const core::pooler::Roster& roster) {
  change_shared([&](SharedPooler& shared) {
    shared.pools.clear();
    for (const core::pooler::Pool& pool : roster.pools) {
      shared.pools.add({pool.scope(), pool.size, pool.reserve, pool.mode, pool.fixed, pool.in_use});
    }
  });
}

void publish_processes(Supervisor& supervisor) {
  change_shared([&](SharedPooler& shared) {
    shared.port = supervisor.port();
    if (const auto& program = supervisor.program()) shared.version = program->version;
    shared.processes.clear();
    for (const PoolerProcess& process : supervisor.processes()) {
      shared.processes.add({process.pid(), process.failures(), process.state()});
    }
    if (shared.processes.size() > 0) return;
    shared.port = pooler_port;
    shared.processes.add({});
  });
  for (const std::string& line : make_owned([&] { return supervisor.take_log(); })) {
    log_line("pgbouncer", line.c_str());
  }
}

void publish_problems(const std::vector<Problem>& problems) {
  const std::span<PoolerProblem> before = managed_pooler_problems();
  change_shared([&](SharedPooler& shared) {
    shared.problems.clear();
    for (const bool critical : {true, false}) {  // the list is bounded
      for (const Problem& problem : problems) {
        if (problem.critical != critical) continue;
        shared.problems.add({critical, problem.code.c_str(), problem.subject.c_str(),
                             problem.detail.c_str(), problem.fix.c_str()});
      }
    }
  });
  for (const PoolerProblem& problem : managed_pooler_problems()) {
    const auto is_same = [&](const PoolerProblem& old) {
      return old.code == problem.code && old.subject == problem.subject;
    };
    if (std::ranges::any_of(before, is_same)) continue;
    log_line("pool_manager pooler",
             psprintf("%s: %s", problem.subject.c_str(), problem.detail.c_str()));
  }
}

void record_resizes(core::pooler::Planner& planner) {
  for (const core::pooler::Resize& resize : make_owned([&] { return planner.take_resizes(); })) {
    core::Event event = new_event("resize", "pool_size");
    event.role = resize.role.c_str();
    event.database = resize.database.c_str();
    event.detail = resize.detail.c_str();
    record_event(event, Fold::AfterMany);
  }
}

}  // namespace pool_manager
