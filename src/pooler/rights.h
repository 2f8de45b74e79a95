// Reads from the catalogs which pools there should be.
#pragma once

#include "platform/postgres.h"

#include "core/pooler/roster.h"

namespace pool_manager {

// Needs a transaction, but no database. The result lives as long as the current memory context.
// `also` get a pool although they have no pool_mode.
core::pooler::Roster& load_roster(const core::Catalog& catalog, const std::set<core::Scope>& also);

// The size of a pool about which nothing is known.
int starting_pool_size();

}  // namespace pool_manager
