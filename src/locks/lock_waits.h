// Who waits for whose heavyweight locks, from one consistent look at the lock manager.
#pragma once

#include "platform/postgres.h"

#include "core/locks/wait_graph.h"

extern "C" {
#include "access/transam.h"
#include "storage/lock.h"
}

namespace pool_manager {

struct LockWaits {
  // Nodes are process numbers, so a client session's node is its slot. A parallel worker counts
  // as its leader.
  core::WaitGraph graph;

  struct Process {
    int pid = 0;  // 0 for a prepared transaction
    TransactionId xid = InvalidTransactionId;
  };
  std::vector<Process> processes;  // by node
  std::vector<LOCKTAG> locks;      // by Waiter::lock
};

// Lives as long as the current memory context. Takes no lock when nobody waits.
LockWaits& read_lock_waits();

}  // namespace pool_manager
