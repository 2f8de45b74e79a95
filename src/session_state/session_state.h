// Notices the state that a session keeps between transactions. Settings are made to follow their
// client through PgBouncer; the rest is counted, and warned about or rejected as the role asks.
#pragma once

namespace pool_manager {

void install_session_state();

}  // namespace pool_manager
