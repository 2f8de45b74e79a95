// Recommended pool sizes. These work in any process, with or without a database.
#pragma once

#include "platform/postgres.h"

#include "core/policy/catalog.h"
#include "core/sizing/recommend.h"
#include "sizing/cores.h"
#include "sizing/intervals.h"

namespace pool_manager {

void install_sizing();

struct PoolSizes {
  core::ServerCapacity server;
  std::vector<core::PoolInput> pools;
  std::vector<core::Sizing> sizes;  // one for each of `pools`

  // Null if the pool has had too little traffic.
  [[nodiscard]] const core::Sizing* find(core::Scope pool) const;
};

inline constexpr Duration kWeek = std::chrono::hours(7 * 24);

// Sizes each pool for its peak within `lookback`, or without one for the last few seconds. Takes
// the measurement lock; the result lives as long as the current memory context.
const PoolSizes& pool_sizes(const core::Catalog& catalog, std::optional<Duration> lookback);

// Call inside guarded().
core::ServerCapacity server_capacity(const core::Catalog& catalog);

}  // namespace pool_manager
