#include "core/pooler/hba_file.h"

#include <fstream>
#include <iomanip>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace pool_manager::core::pooler {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestInclude = 10;
constexpr std::string_view kBlanks = " \t\r";
constexpr std::string_view kSeparators = " \t\r,";

std::vector<HbaLine> read_file(const fs::path& path, int depth, bool includes = true);

struct Scanned {
  HbaWord word;
  bool found = false;
  bool comma_follows = false;
};

Scanned take_word(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(kSeparators)));
  Scanned result;
  bool in_quotes = false;
  for (; !rest.empty(); rest.remove_prefix(1)) {
    const char c = rest.front();
    if (!in_quotes && c == '#') rest = {};
    if (rest.empty() || (!in_quotes && kBlanks.contains(c))) break;
    if (!in_quotes && c == ',') {
      result.comma_follows = true;
      break;
    }
    result.found = true;
    if (c != '"') {
      result.word.text += c;
    } else if (in_quotes && rest.starts_with("\"\"")) {
      result.word.text += c;
      rest.remove_prefix(1);
    } else {
      in_quotes = !in_quotes;
      result.word.quoted |= result.word.text.empty();
    }
  }
  return result;
}

// NOLINTBEGIN(misc-no-recursion): files include files, to a bounded depth
HbaField take_field(std::string_view& rest, const fs::path& folder, int depth) {
  HbaField field;
  for (bool more = true; more;) {
    const auto [word, found, comma_follows] = take_word(rest);
    if (!found) break;
    more = comma_follows;
    if (word.quoted || word.text.size() < 2 || word.text[0] != '@') {
      field.push_back(word);
      continue;
    }
    for (const HbaLine& line : read_file(folder / word.text.substr(1), depth + 1)) {
      for (const HbaField& words : line.fields) {
        field.insert(field.end(), words.begin(), words.end());
      }
    }
  }
  return field;
}

std::set<fs::path> files_included_by(const std::string& directive, const fs::path& target) {
  if (directive == "include_if_exists" && !fs::exists(target)) return {};
  if (directive != "include_dir") return {target};
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(target)) {
    const fs::path& file = entry.path();
    if (file.extension() == ".conf" && file.filename().string()[0] != '.' &&
        !entry.is_directory()) {
      files.insert(file);
    }
  }
  return files;
}

bool is_include(const HbaLine& line) {
  if (line.fields.size() != 2) return false;
  const std::string& first = line.fields[0][0].text;
  return first == "include" || first == "include_if_exists" || first == "include_dir";
}

// Joins lines that end in a backslash, and counts the lines it consumed.
bool read_logical_line(std::istream& in, std::string& text, int& line_number) {
  text.clear();
  for (std::string part; std::getline(in, part);) {
    ++line_number;
    part.erase(part.find_last_not_of('\r') + 1);
    text += part;
    if (part.empty() || part.back() != '\\') return true;
    text.pop_back();
  }
  return !text.empty();
}

std::vector<HbaLine> read_file(const fs::path& path, int depth, bool includes) {
  std::ifstream in(path);
  if (!in || depth > kDeepestInclude) throw std::runtime_error("could not read " + path.string());
  std::vector<HbaLine> lines;
  std::string text;
  for (int last = 0, first = 1; read_logical_line(in, text, last); first = last + 1) {
    HbaLine line{"line " + std::to_string(first) + " of " + path.filename().string(), {}};
    for (std::string_view rest = text; !rest.empty();) {
      HbaField field = take_field(rest, path.parent_path(), depth);
      if (!field.empty()) line.fields.push_back(std::move(field));
    }
    if (includes && is_include(line)) {
      const fs::path target = path.parent_path() / line.fields[1][0].text;
      for (const fs::path& file : files_included_by(line.fields[0][0].text, target)) {
        for (HbaLine& included : read_file(file, depth + 1)) lines.push_back(std::move(included));
      }
    } else if (!line.fields.empty()) {
      lines.push_back(std::move(line));
    }
  }
  if (in.bad()) throw std::runtime_error("could not read " + path.string());
  return lines;
}
// NOLINTEND(misc-no-recursion)

}  // namespace

std::vector<HbaLine> read_hba_file(const fs::path& path, bool includes) {
  return read_file(path, 0, includes);
}

std::string save_hba_lines(const std::vector<HbaLine>& lines) {
  std::ostringstream out;
  for (const HbaLine& line : lines) {
    out << std::quoted(line.source) << ' ' << line.fields.size();
    for (const HbaField& field : line.fields) {
      out << ' ' << field.size();
      for (const HbaWord& word : field) out << ' ' << word.quoted << ' ' << std::quoted(word.text);
    }
    out << '\n';
  }
  return out.str();
}

std::vector<HbaLine> restore_hba_lines(const std::string& saved) {
  std::istringstream in(saved);
  std::vector<HbaLine> lines;
  std::size_t count = 0;
  for (HbaLine line; in >> std::quoted(line.source) >> count; lines.push_back(line)) {
    line.fields.assign(count, {});
    for (HbaField& field : line.fields) {
      in >> count;
      field.resize(count);
      for (HbaWord& word : field) in >> word.quoted >> std::quoted(word.text);
    }
    if (!in) throw std::runtime_error("the saved copy of pg_hba.conf is incomplete");
  }
  return lines;
}

}  // namespace pool_manager::core::pooler
