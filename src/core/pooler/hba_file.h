// Splits pg_hba.conf into words exactly as the server does. The server's own view of the file does
// not serve here: it drops the quotes that tell the role "all" from the keyword.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace pool_manager::core::pooler {

struct HbaWord {
  std::string text;
  bool quoted = false;

  [[nodiscard]] bool is(const char* keyword) const { return !quoted && text == keyword; }
};

using HbaField = std::vector<HbaWord>;  // a comma-separated list

struct HbaLine {
  std::string source;  // "line 7 of pg_hba.conf"
  std::vector<HbaField> fields;
};

// Follows @file references and include directives. Throws if a file cannot be read.
// Without `includes`, as before PostgreSQL 16, a directive is left as the malformed rule it is.
std::vector<HbaLine> read_hba_file(const std::filesystem::path& path, bool includes = true);

// A self-contained copy, to keep the rules in force while their files are being edited.
std::string save_hba_lines(const std::vector<HbaLine>& lines);
std::vector<HbaLine> restore_hba_lines(const std::string& saved);

}  // namespace pool_manager::core::pooler
