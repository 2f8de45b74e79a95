// The syntax of pool_manager.pgbouncer_consoles.
#pragma once

#include <string_view>

namespace pool_manager::core {

// Takes the next connection string off the front of `list`; empty at the end. Strings are separated
// by commas or semicolons, except where libpq's quotes or backslash make those part of a value.
std::string_view take_conninfo(std::string_view& list) noexcept;

}  // namespace pool_manager::core
