// Writes pgbouncer.ini.
//
// PgBouncer has no setting for a role in a database, only for a role and for a database, and its
// file cannot quote a name. So each role is capped at the sum of its pools, which keeps the budget;
// a database carries what its roles cannot; and names that the file cannot hold use the defaults.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/pooler/options.h"
#include "core/pooler/pool.h"

namespace pool_manager::core::pooler {

struct IniSpec {
  Version version;
  Options options;
  std::string host;
  int port = 0;
  std::string application_name;  // of server connections, if not empty
  // Raising a database's number above all others replaces its server connections as each becomes
  // free.
  std::map<std::string, int> epochs;
  bool any_database = false;  // also serve databases that have no pool
  std::vector<std::string>
      peer_folders{};  // the socket folder of each process, if there are several
  // Tells the server that settings follow their client, which it knows of the managed pooler.
  bool declares_carrying = false;
};

// The name of the line that serves this database.
std::string database_key(const std::string& name);

// Whether PgBouncer can serve this pool at all.
bool is_expressible(const Pool& pool);

// Where the file cannot give each pool its own mode, moves pools to a more permissive one.
std::vector<Problem> settle_modes(std::vector<Pool>& pools);

// The file of one process, which gets its share of every pool. Modes must be settled.
std::string render_ini(const std::vector<Pool>& pools, const IniSpec& spec, int process = 0);

}  // namespace pool_manager::core::pooler
