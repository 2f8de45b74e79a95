#pragma once

#include <fstream>
#include <sstream>
#include <string>

namespace pool_manager::core {

// Empty if the file cannot be read.
inline std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace pool_manager::core
