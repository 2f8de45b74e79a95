#include "core/pooler/pool.h"

#include <algorithm>
#include <tuple>

namespace pool_manager::core::pooler {

const char* mode_name(PoolMode mode) {
  return info_of(Setting::PoolMode).choices.at(static_cast<std::size_t>(mode));
}

bool Problem::operator==(const Problem& other) const {
  return std::tie(code, subject, detail) == std::tie(other.code, other.subject, other.detail);
}

std::string then_reload(std::string instruction) {
  // A name in it must neither end the comment nor open another.
  std::ranges::replace(instruction, '*', '?');
  return "/* " + printable(instruction) + " */ SELECT pg_reload_conf();";
}

std::string alter_pool(const Pool& pool, std::string_view setting, std::string_view value,
                       bool whole_role) {
  return "ALTER ROLE " + enclosed(pool.role->name) +
         (whole_role ? "" : " IN DATABASE " + enclosed(pool.database)) + " SET pool_manager." +
         std::string(setting) + " = " + enclosed(value, '\'') + ";";
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  std::string result;
  for (const std::string& item : items) {
    if (&item != items.data()) result += separator;
    result += item;
  }
  return result;
}

}  // namespace pool_manager::core::pooler
