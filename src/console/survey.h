// Reading from every pooler at once, on behalf of an SQL statement.
#pragma once

#include "platform/postgres.h"

#include "console/client.h"

namespace pool_manager {

struct Answer {
  const char* pooler;
  bool managed;
  bool repeated;  // a failure that this statement has already met
  ConsoleReply reply;
};

// One answer for each pooler. A pooler that has failed is not asked again by the same statement,
// so a query over many views waits for a hung one only once.
std::span<Answer> survey(ConsoleCommands commands, std::chrono::milliseconds timeout);

}  // namespace pool_manager
