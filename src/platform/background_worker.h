// What our background workers share. They attach to no database and take no connection slot.
#pragma once

#include "platform/postgres.h"

namespace pool_manager {

// Runs the exported C function `entry` whenever the server accepts connections, on a standby
// too, and again a second after it fails. Not during pg_upgrade.
void register_worker(const char* name, const char* entry);

// The first call in a worker: installs signal handlers and gives access to the shared catalogs.
// SIGTERM then sets ShutdownRequestPending. A worker that exits with 0 is not started again.
void start_worker();

// Sleeps until the latch is set or `timeout` is over, and handles interrupts.
void wait_for_latch(Duration timeout);

// Reads the configuration files if the server was told to, and says whether it did.
bool reload_configuration();

}  // namespace pool_manager
