// Notices that policy may have changed: in the backend that commits the change, and through
// invalidation messages in the worker, which covers standbys and COMMIT PREPARED.
#pragma once

#include "platform/postgres.h"

#include "core/policy/catalog.h"

extern "C" {
#include "nodes/nodes.h"
}

namespace pool_manager {

void install_policy_generation();

// Grows after any change to roles, memberships, databases, their settings or postgresql.conf.
// Read it before loading the catalogs.
uint64_t policy_generation();

// What postgresql.conf says, which a backend's own settings no longer show.
core::ServerDefaults server_defaults();

// Whether statements of this kind can change a policy.
bool changes_policy(NodeTag statement);

}  // namespace pool_manager
