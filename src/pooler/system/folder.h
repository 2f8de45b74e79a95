// The pooler's files and sockets, which only the server's user can reach. Nothing here calls
// PostgreSQL, and failures are exceptions.
#pragma once

#include <map>
#include <string>

namespace pool_manager {

// Relative to the data directory. Backups and pg_rewind leave out what is under pg_stat_tmp.
inline constexpr const char* kPoolerFolder = "pg_stat_tmp/pgbouncer";

// A socket's path must be absolute and short. The data directory's own may not be short, but it is
// the working directory of the server and of the pooler.
inline constexpr const char* kDataDirectory = "/proc/self/cwd/";

std::string pooler_file(const std::string& name);
std::string socket_folder(int process);
std::string ini_name(int process);

class PoolerFolder {
 public:
  // Replaces a file in one step, unless it has this content already. Says whether it did.
  bool write(const std::string& name, const std::string& content);

  // Removes what was written, since it holds secrets.
  void clear();

 private:
  std::map<std::string, std::string> written_;
};

}  // namespace pool_manager
