// The events' section of the state file.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/events/event_log.h"

namespace pool_manager::core {

std::string save_events(std::span<const Event> events);
std::vector<Event> parse_events(std::string_view bytes);  // throws DamagedState

}  // namespace pool_manager::core
