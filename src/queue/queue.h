// pool_manager.max_active: a role runs so many transactions at once, and the rest wait their turn.
#pragma once

namespace pool_manager {

void install_queue();

}  // namespace pool_manager
