// Reloads that replace server connections.
//
// PgBouncer cuts short a login that is under way at such a reload, takes it for a failure of the
// server, and disconnects every client of that pool who then asks for a connection. PAUSE and
// RECONNECT do the same. So new logins are held back, and the reload waits for the others to end.
#pragma once

#include "pooler/system/supervisor.h"

namespace pool_manager {

// Reloads the processes that wait for such a reload.
void renew_connections(Supervisor& supervisor);

}  // namespace pool_manager
