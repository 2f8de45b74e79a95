// What the server's own sessions add to the pooler's counts.
#pragma once

#include "platform/postgres.h"

#include "core/pooler/planner.h"

namespace pool_manager {

// Adds the open transactions to each pool. Returns how many sessions that are not the pooler's
// take unreserved slots.
int survey_backends(core::pooler::Observations& seen);

}  // namespace pool_manager
