// A backend's wait for its turn.
#pragma once

#include "platform/postgres.h"

namespace pool_manager {

// Returns the time at which the session got a place or lost its limit. Raises an error on
// queue_timeout or an interrupt, and has then left the queue.
Time wait_for_place();

}  // namespace pool_manager
