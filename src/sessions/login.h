// The start and end of a client session. Walsenders and the server's own processes have none.
#pragma once

#include "platform/callbacks.h"

namespace pool_manager {

// Once the session is admitted and `me` is set, inside the transaction that sets the backend up.
inline Callbacks<> on_login;

// Before the slot is given up. The session's transaction may still be open.
inline Callbacks<> on_logout;

void install_login();

}  // namespace pool_manager
