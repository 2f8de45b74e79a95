// Holds a session's own timeout settings to its baseline, by whatever route they are set.
#pragma once

namespace pool_manager {

void install_clamp();

// The session's value of pool_manager.transaction_timeout, in milliseconds.
int session_transaction_timeout();

}  // namespace pool_manager
