// Connections that hold a slot but have not authenticated. Nobody knows their role yet, so they
// can take reserved slots; the worker ends them when they do.
#pragma once

namespace pool_manager {

void install_pending_logins();

// Needs the registry lock.
int count_pending_logins();

}  // namespace pool_manager
