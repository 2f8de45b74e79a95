// The server connections that PgBouncer replaces when it reads a new file.
#pragma once

#include <set>
#include <string>

#include "core/pooler/ini.h"

namespace pool_manager::core::pooler {

class Renewal {
 public:
  // Adds what the step from one file to the next replaces.
  void add(const IniSpec& before, const IniSpec& after);

  [[nodiscard]] bool empty() const { return !all_ && keys_.empty(); }
  [[nodiscard]] bool covers(const std::string& database) const {
    return all_ || keys_.contains(database_key(database));
  }

 private:
  bool all_ = false;
  std::set<std::string> keys_;
};

}  // namespace pool_manager::core::pooler
