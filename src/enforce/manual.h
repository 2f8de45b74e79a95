// cancel(pid) and terminate(pid), which act only on what the caller last saw.
#pragma once

#include "sessions/snapshot.h"

namespace pool_manager {

// Notes that this backend has been shown the session in its present transaction.
void remember_shown(const Session& session);

}  // namespace pool_manager
