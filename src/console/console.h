// Watching PgBouncer: the one this server runs, and those in pool_manager.pgbouncer_consoles.
#pragma once

namespace pool_manager {

void install_console();

}  // namespace pool_manager
