// Puts the worker's state where backends and administrators see it.
#pragma once

#include "platform/postgres.h"

#include "core/pooler/planner.h"
#include "pooler/system/supervisor.h"

namespace pool_manager {

// Returns a new secret for the pooler's server connections.
const char* publish_start();
void publish_stop();

// Must come before PgBouncer hears of the pools, since their backends look themselves up.
void publish_pools(const core::pooler::Roster& roster);

void publish_processes(Supervisor& supervisor);

// Writes those to the server log that were not there the last time.
void publish_problems(const std::vector<core::pooler::Problem>& problems);

void record_resizes(core::pooler::Planner& planner);

}  // namespace pool_manager
