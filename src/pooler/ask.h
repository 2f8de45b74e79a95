// One command to the consoles of several of the worker's processes at once.
#pragma once

#include "console/client.h"
#include "platform/guard.h"
#include "pooler/shared.h"
#include "pooler/system/supervisor.h"

namespace pool_manager {

struct Answer {
  PoolerProcess* process;
  const ConsoleTable* table;  // nullptr if the command failed or took too long
};

// Asks the processes that `is_wanted` picks. The answers are in the current memory context.
std::span<Answer> ask_processes(Supervisor& supervisor, bool (*is_wanted)(const PoolerProcess&),
                                const char* command, std::chrono::milliseconds timeout);

}  // namespace pool_manager
