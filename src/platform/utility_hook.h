// One ProcessUtility hook for all features.
#pragma once

#include "platform/callbacks.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace pool_manager {

// Both also run for statements nested in functions. `after_utility` is skipped after an error.
// The statement is a private copy for ALTER ROLE and ALTER DATABASE ... SET, and read-only
// otherwise.
inline Callbacks<Node*> before_utility;
inline Callbacks<NodeTag> after_utility;

void install_utility_hook();

}  // namespace pool_manager
