// The evidence that sizes pools: the pooler's own counts, and what the recommender makes of them.
#pragma once

#include "platform/postgres.h"

#include "core/pooler/roster.h"
#include "pooler/system/supervisor.h"

namespace pool_manager {

// Asks every process for its pools, and tells it whether it answered. Null unless all that should
// run did answer. In the current memory context.
core::pooler::Observations* sample_pools(Supervisor& supervisor,
                                         const core::pooler::Roster& roster);

// Passes the queues on to the recommender, and adds its verdicts.
void add_recommendations(core::pooler::Observations& seen, const core::pooler::Roster& roster,
                         const core::Catalog& catalog);

}  // namespace pool_manager
