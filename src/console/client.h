// A client for PgBouncer's admin console that never blocks and always meets its deadline.
#pragma once

#include <chrono>
#include <initializer_list>

namespace pool_manager {

struct Console {
  const char* name;      // what the `pooler` column shows
  const char* conninfo;  // libpq syntax, one host; dbname and port default to pgbouncer and 6432
};

// The rows of one command, as text that is valid in the server's encoding.
struct ConsoleTable {
  int row_count;
  int column_count;
  const char** column_names;
  const char** cells;

  // Columns differ between PgBouncer versions: a missing one is nullptr, like an SQL NULL.
  const char* text(int row, const char* column) const;
  long long number(int row, const char* column, long long if_missing = 0) const;
};

struct ConsoleReply {
  const char* error;     // nullptr if every command succeeded; never holds a password
  bool overdue;          // the deadline passed while the pooler was working on a command
  ConsoleTable* tables;  // one per command, in order; empty from the first that failed
};

using ConsoleCommands = std::initializer_list<const char*>;

// Connects to all consoles at once, runs the commands on each and disconnects, all within
// `timeout`, host name lookup included. Returns one reply per console, in the current memory
// context. A pooler's failure is a reply, not an ERROR, but interrupts are processed while waiting,
// so a cancel or a shutdown leaves by ereport. Needs neither a transaction nor a database.
ConsoleReply* ask_consoles(std::span<const Console> consoles, ConsoleCommands commands,
                           std::chrono::milliseconds timeout);

inline ConsoleReply ask_console(const Console& console, ConsoleCommands commands,
                                std::chrono::milliseconds timeout) {
  return *ask_consoles({&console, 1}, commands, timeout);
}

}  // namespace pool_manager
