#include "core/console/command.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace pool_manager::core {
namespace {

enum class Database { Never, Optional, Required };

struct Verb {
  std::string_view name;
  Database database;
};

// Newer PgBouncers take a bare KILL to mean every database, which a slip should not be able to do.
constexpr std::array<Verb, 7> kVerbs{{{"PAUSE", Database::Optional},
                                      {"RESUME", Database::Optional},
                                      {"RELOAD", Database::Never},
                                      {"RECONNECT", Database::Optional},
                                      {"KILL", Database::Required},
                                      {"WAIT_CLOSE", Database::Optional},
                                      {"SET", Database::Never}}};

constexpr std::string_view kBlanks = " \t\r\n";

std::string_view trimmed(std::string_view text, std::string_view letters = kBlanks) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(letters)));
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

std::string in_case(std::string_view text, char from, char to) {
  std::string result(text);
  for (char& c : result) {
    if (c >= from && c < from + 26) c = static_cast<char>(c - from + to);
  }
  return result;
}

std::string unquote(std::string_view text, char mark) {
  if (text.size() < 2 || text.front() != mark || text.back() != mark) return std::string(text);
  std::string result;
  for (size_t i = 1; i + 1 < text.size(); i++) {
    result += text[i];
    if (text[i] == mark && text[i + 1] == mark) i++;
  }
  return result;
}

ConsoleCommand refuse(const std::string& reason) { return {"", "", false, reason}; }

ConsoleCommand parse_set(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  const std::string name = in_case(trimmed(assignment.substr(0, equals)), 'A', 'a');
  if (equals == std::string_view::npos || name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    return refuse("SET needs \"name = value\"");
  }
  const std::string value = unquote(trimmed(assignment.substr(equals + 1)), '\'');
  return {"SET " + name + " = " + enclosed(value, '\''), "", true, ""};
}

}  // namespace

ConsoleCommand parse_console_command(std::string_view command,
                                     std::optional<std::string_view> database) {
  command = trimmed(command, " \t\r\n;");
  const std::string_view word = command.substr(0, command.find_first_of(kBlanks));
  const std::string_view rest = trimmed(command.substr(word.size()));
  const std::string name = in_case(word, 'a', 'A');
  const auto* verb =
      std::ranges::find_if(kVerbs, [&](const Verb& one) { return one.name == name; });
  if (verb == kVerbs.end()) return refuse("unknown pooler command \"" + std::string(word) + "\"");
  if (name == "SET" && !database) return parse_set(rest);

  if (!database && rest.empty()) {
    if (verb->database == Database::Required) return refuse(name + " needs a database");
    return {name, name == "PAUSE" ? "RESUME" : "", false, ""};
  }
  if (verb->database == Database::Never) return refuse(name + " takes no database");
  if (database && !rest.empty()) return refuse("the database is given twice");
  const std::string target = database ? std::string(*database) : unquote(rest, '"');
  // The console would read an empty name as "every database".
  if (target.empty()) return refuse("the database name is empty");
  const std::string argument = " " + enclosed(target, '"');
  return {name + argument, name == "PAUSE" ? "RESUME" + argument : "", false, ""};
}

}  // namespace pool_manager::core
