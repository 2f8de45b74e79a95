// The policy that the last login of a role resolved, so that a run of logins reads the catalogs
// once. The registry lock guards it.
#pragma once

#include "sessions/registry.h"

namespace pool_manager {

void install_login_cache();

// Fills in the role's name, policy and claim for `session.scope`, as of `generation` or later.
// Takes the lock.
void find_login_policy(Identity& session, uint64_t generation);

}  // namespace pool_manager
