// The hardware that sizing counts on.
#pragma once

#include "platform/postgres.h"

#include "core/sizing/cores.h"
#include "core/sizing/model.h"

namespace pool_manager {

void install_cores();

// These allocate and may throw: call them inside guarded().

// From pool_manager.cores if set, or else from the cgroup quota and CPU affinity.
core::Cores cores();
core::Hardware hardware();
// The numbers of the CPUs that the server may run on, in order.
std::vector<int> allowed_cpus();

}  // namespace pool_manager
