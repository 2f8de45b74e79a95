// Lets other roles in between the steps of a heavy one. A process that wakes beside a busy core may
// have to wait for the kernel's next tick, 4 ms or more. So while its queue has waiters, a long
// statement offers its core every millisecond. If nobody else wants it, the statement goes on.
#pragma once

namespace pool_manager {

// For a session that has a place. It lasts while the session computes.
void begin_courtesy();

}  // namespace pool_manager
