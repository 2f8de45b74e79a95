// Lets other roles in between the rows of a heavy one. A process that wakes beside a busy core may
// have to wait for the kernel's next tick, 4 ms or more. So while its queue has waiters, a long
// query offers its core twice a millisecond. If nobody else wants it, the query goes on.
//
// A timer would reach further, but its signal would cut short the system calls of functions, and
// arrive while locks are held.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "executor/execdesc.h"
}

namespace pool_manager {

// Before the query runs.
void make_courteous(QueryDesc* query);

}  // namespace pool_manager
