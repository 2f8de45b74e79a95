// The PgBouncer executable. Nothing here calls PostgreSQL, and failures are exceptions.
#pragma once

#include <optional>
#include <string>

#include "core/pooler/options.h"
#include "pooler/system/folder.h"

namespace pool_manager {

struct PoolerProgram {
  std::string path;
  core::pooler::Version version;

  // `name` is a path, or a name to look for in PATH and where packages put it.
  static PoolerProgram find(const std::string& name);

  // What PgBouncer has against these options, if anything. It applies a bad file only in part, so
  // each change is first put to a process that has nowhere to listen.
  std::optional<std::string> objection_to(core::pooler::Options options,
                                          PoolerFolder& folder) const;
};

// A line of PgBouncer's log without its time and process id.
std::string log_message(const std::string& line);

}  // namespace pool_manager
