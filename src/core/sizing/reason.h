// A size's arithmetic, in words.
#pragma once

#include <string>

#include "core/sizing/recommend.h"

namespace pool_manager::core {

// What limits the pool, in a word or two: "CPU", "locks", "disks", "pool size", "connection
// budget" or "demand".
const char* bottleneck_of(const Sizing& sizing);

std::string reason_for_no_size(const ServerCapacity& server);
std::string reason_for(const Sizing& sizing, const ServerCapacity& server, int instances);
std::string brief_reason_for(const Sizing& sizing);  // one clause, for an event
std::string reason_for_plan(const Sizing& sizing, const ServerCapacity& server, int instances);

}  // namespace pool_manager::core
