#pragma once

#include "platform/postgres.h"

#include "console/client.h"

namespace pool_manager {

// The consoles of pool_manager.pgbouncer_consoles, in the current memory context.
std::span<Console> configured_consoles();

}  // namespace pool_manager
