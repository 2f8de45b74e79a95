// The start and end of a client session. Walsenders and the server's own processes have none.
#pragma once

#include "platform/callbacks.h"

namespace pool_manager {

// Once the session is admitted and `me` is set, inside the transaction that sets the backend up.
inline Callbacks<> on_login;

// Before the slot is given up. The session's transaction may still be open.
inline Callbacks<> on_logout;

// A backend's first commit ends its set-up: the role's settings are applied, the server's own
// checks have passed, and a FATAL error still reaches the client as a failed login.
void log_in_at_first_commit();

}  // namespace pool_manager
