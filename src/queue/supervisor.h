// The worker's watch over queues that have waiters. The server's deadlock detector knows nothing
// of a wait for a place, so every cycle through one is broken here.
#pragma once

namespace pool_manager {

void install_queue_supervisor();

}  // namespace pool_manager
