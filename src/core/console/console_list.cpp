#include "core/console/console_list.h"

#include <algorithm>

namespace pool_manager::core {

std::string_view take_conninfo(std::string_view& list) noexcept {
  constexpr std::string_view kBlank = " \t\r\n";
  list.remove_prefix(std::min(list.find_first_not_of(" \t\r\n,;"), list.size()));

  size_t length = 0;  // up to the last character that is not a blank
  bool quoted = false;
  char previous = '\0';
  for (size_t i = 0; i < list.size(); i++) {
    const char c = list[i];
    if (!quoted && (c == ',' || c == ';')) break;
    if (kBlank.contains(c)) continue;
    if (c == '\\') i++;
    // To libpq, a quote opens only at the start of a value.
    if (c == '\'') quoted = !quoted && previous == '=';
    previous = c;
    length = std::min(i + 1, list.size());
  }
  const std::string_view conninfo(list.data(), length);
  list.remove_prefix(length);
  return conninfo;
}

}  // namespace pool_manager::core
