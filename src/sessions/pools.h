// Totals for each pair of database and role, in a table of fixed size. When it is full, the pool
// that has been unused for longest is folded into "other"; when all are in use, newcomers are
// counted there. The registry lock guards the table.
#pragma once

#include "platform/callbacks.h"

#include "core/policy/catalog.h"
#include "core/sessions/counters.h"
#include "core/sessions/durations.h"
#include "sessions/registry.h"

namespace pool_manager {

inline constexpr int kOtherPool = 0;

struct PoolTotals {
  core::Scope scope;  // kAny in both for kOtherPool, and for an unused entry
  core::Name role_name;
  core::Name database_name;
  // Changes when the entry goes to another pool or is reset: earlier readings no longer compare.
  uint64_t epoch = 0;
  Time since;
  int sessions = 0;
  core::Counters counters;

  [[nodiscard]] bool in_use() const { return since != kNoTime; }
};

inline Callbacks<> on_reset_stats;

void install_pools();

// The number of entries, kOtherPool included. Pools are numbered from 0.
int pool_capacity();

// Exact totals of every entry, open sessions included, by pool number. Takes the lock.
std::span<PoolTotals> read_pools();

// How long the pool's statements, lock waits, pauses and transactions took. Needs no lock.
core::Durations& durations_of(int pool, core::Setting timeout);

// These need the exclusive lock.
int join_pool(const Identity& session);
void leave_pool(int pool, const core::Counters& counters);
void count_refusal(const Identity& session);
void rename_pools(const core::Catalog& catalog);

}  // namespace pool_manager
