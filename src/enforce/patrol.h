// The worker's round: catches what no timer in the session can, and records breaches under observe.
#pragma once

namespace pool_manager {

void install_patrol();

}  // namespace pool_manager
