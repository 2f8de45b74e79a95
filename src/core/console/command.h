// The commands that pgbouncer_command() passes to a console.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pool_manager::core {

struct ConsoleCommand {
  std::string text;  // as the console wants it
  std::string undo;  // what lifts the command if it is abandoned half done; often empty
  bool changes_setting = false;
  std::string error;  // if not empty, why the command is refused
};

// `command` is as a person types it: "pause", "KILL shop;", "set max_client_conn = 500".
ConsoleCommand parse_console_command(std::string_view command,
                                     std::optional<std::string_view> database);

}  // namespace pool_manager::core
