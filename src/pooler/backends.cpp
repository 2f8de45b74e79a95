#include "pooler/backends.h"

#include "platform/guard.h"
#include "sizing/census.h"

namespace pool_manager {
namespace {

void add_holder(core::pooler::Holders& holders, const core::Reading& reading, Time now) {
  if (reading.state == core::State::Idle || reading.transaction_start == kNoTime) return;
  const double age = core::seconds_in(now - reading.transaction_start);
  const auto wait = reading.state == core::State::Active ? wait_of(reading) : Doing::sleep;
  if (wait == Doing::sleep) {
    holders.add_resting(age);
  } else if (wait == Doing::lock_wait) {
    holders.add_blocked(age);
  } else if (wait != Doing::queued) {
    holders.add_running(age);
  }
}

bool has_reservation(const Session& session) {
  const auto quotas = identities[session.slot].claim.quotas();
  return std::ranges::any_of(quotas, [](const core::Quota& quota) { return quota.reserved > 0; });
}

}  // namespace

int survey_backends(core::pooler::Observations& seen) {
  const std::span<const Session> sessions = read_sessions(allocate<Session>(MaxConnections));
  const Time now = current_time();
  auto& found = make_owned<std::map<core::Scope, int>>();  // sessions of each pool so far
  int direct = 0;
  with_lock(registry_lock, LW_SHARED, [&] {
    guarded([&] {
      for (const Session& session : sessions) {
        const auto pool = seen.find(session.scope);
        if (pool != seen.end()) add_holder(pool->second.holders, session.reading, now);
        const bool pooled = pool != seen.end() && ++found[session.scope] <= pool->second.servers;
        if (!pooled && !has_reservation(session)) ++direct;
      }
    });
  });
  return direct;
}

}  // namespace pool_manager
