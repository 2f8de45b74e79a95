// Carries the policy in the catalogs to the open sessions.
#pragma once

#include "platform/callbacks.h"

#include "core/policy/catalog.h"

namespace pool_manager {

// Runs under the exclusive registry lock, after every session's policy has been replaced.
inline Callbacks<const core::Catalog&> on_policy_published;

// Runs in a backend once me.policy has changed, within a moment even if it is idle. It may be
// inside any catalog access or outside a transaction: read no catalog and raise no error.
inline Callbacks<> on_policy_adopted;

void install_policy_publishing();

// Whether sessions have the policy of `generation` or a later one.
bool policy_is_published(uint64_t generation);

// Needs a transaction that has changed nothing.
void publish_policy();

}  // namespace pool_manager
