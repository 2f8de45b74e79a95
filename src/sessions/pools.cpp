#include "sessions/pools.h"

#include "platform/rows.h"
#include "platform/sql_function.h"
#include "settings.h"

namespace pool_manager {
namespace {

using core::Counter;

// What a login searches, kept apart so that the search touches little memory.
struct Key {
  core::Scope scope;
  Time last_used;  // kNoTime while the entry is free
};

Key* keys = nullptr;
// Their counters hold what closed sessions did, less what open ones had done at the last reset.
PoolTotals* pools = nullptr;
std::array<core::Durations, core::kTimeoutCount>* durations = nullptr;

void restart(int pool) {
  pools[pool].epoch += 1;
  pools[pool].since = current_time();
  pools[pool].counters = {};
  for (core::Durations& kind : durations[pool]) kind.reset();
}

void use_other_pool() {
  if (!pools[kOtherPool].in_use()) restart(kOtherPool);
}

void fold_into_other(int pool) {
  use_other_pool();
  pools[kOtherPool].counters += pools[pool].counters;
  pools[kOtherPool].epoch += 1;
  pools[pool] = {{}, {}, {}, pools[pool].epoch, kNoTime, 0, {}};
  keys[pool] = {};
}

int find_or_add(const Identity& session) {
  for (int pool = 1; pool < pool_capacity(); ++pool) {
    if (keys[pool].scope == session.scope) return pool;
  }
  int oldest = kOtherPool;
  for (int pool = 1; pool < pool_capacity(); ++pool) {
    const bool older = oldest == kOtherPool || keys[pool].last_used < keys[oldest].last_used;
    if (older && pools[pool].sessions == 0) oldest = pool;
  }
  if (oldest == kOtherPool) {
    use_other_pool();
    return kOtherPool;
  }
  if (pools[oldest].in_use()) fold_into_other(oldest);
  restart(oldest);
  keys[oldest] = {session.scope, pools[oldest].since};
  pools[oldest].scope = session.scope;
  pools[oldest].role_name = session.role_name;
  pools[oldest].database_name = session.database_name;
  return oldest;
}

}  // namespace

void install_pools() {
  request_shared<keys>("pool_manager pool keys", pool_capacity());
  request_shared<pools>("pool_manager pools", pool_capacity());
  request_shared<durations>("pool_manager durations", pool_capacity());
}

int pool_capacity() { return settings::max_pools + 1; }

std::span<PoolTotals> read_pools() {
  const std::span<PoolTotals> totals = allocate<PoolTotals>(pool_capacity());
  with_lock(registry_lock, LW_SHARED, [&] {
    std::copy_n(pools, totals.size(), totals.begin());
    for_each_slot([&](int slot) {
      totals[activities[slot].pool].counters += activities[slot].read_counters();
    });
  });
  return totals;
}

core::Durations& durations_of(int pool, core::Setting timeout) {
  return durations[pool][core::index_of(timeout)];
}

int join_pool(const Identity& session) {
  const int pool = find_or_add(session);
  pools[pool].sessions += 1;
  pools[pool].counters[Counter::Logins] += 1;
  return pool;
}

void leave_pool(int pool, const core::Counters& counters) {
  pools[pool].sessions -= 1;
  pools[pool].counters += counters;
  keys[pool].last_used = current_time();
}

void count_refusal(const Identity& session) {
  const int pool = find_or_add(session);
  pools[pool].counters[Counter::Refusals] += 1;
  keys[pool].last_used = current_time();
}

void rename_pools(const core::Catalog& catalog) {
  for (int pool = 1; pool < pool_capacity(); ++pool) {
    PoolTotals& totals = pools[pool];
    if (!totals.in_use()) continue;
    const core::Name role = catalog.role_name(totals.scope.role);
    const core::Name database = catalog.database_name(totals.scope.database);
    if (!role.empty() && !database.empty()) {
      totals.role_name = role;
      totals.database_name = database;
    } else if (totals.sessions == 0) {
      fold_into_other(pool);
    }
  }
}

SQL_FUNCTION(totals) {
  Rows rows(fcinfo);
  for (const PoolTotals& pool : read_pools()) {
    if (!pool.in_use()) continue;
    const core::Counters& count = pool.counters;
    rows.add(null_if_empty(pool.database_name), null_if_empty(pool.role_name), pool.sessions,
             count[Counter::Logins], count[Counter::Refusals], count[Counter::Transactions],
             count[Counter::Rollbacks], count[Counter::Statements],
             Duration(count[Counter::HoldMicros]),
             Duration(count[Counter::IdleInTransactionMicros]),
             Duration(count[Counter::QueuedMicros]), pool.since);
  }
  return Rows::done();
}

SQL_FUNCTION(reset_stats) {
  with_lock(registry_lock, LW_EXCLUSIVE, [] {
    for (int pool = 0; pool < pool_capacity(); ++pool) {
      if (pools[pool].in_use()) restart(pool);
    }
    for_each_slot([](int slot) {
      pools[activities[slot].pool].counters -= activities[slot].read_counters();
    });
  });
  on_reset_stats();
  PG_RETURN_VOID();
}

}  // namespace pool_manager
