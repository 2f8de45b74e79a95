// The pools that the role settings call for, and the limits on them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/pooler/fit.h"
#include "core/pooler/options.h"

namespace pool_manager::core::pooler {

struct Roster {
  static constexpr std::size_t kMostPools = 16384;

  std::map<Oid, std::unique_ptr<Role>> roles;  // that the pools point to; secrets start out empty
  std::vector<Pool> pools;                     // not yet sized
  std::set<std::string> databases;             // all of the server's
  std::vector<Limit> limits;
  Options options;  // what the roles' settings ask of the pooler as a whole
  std::vector<Problem> problems;
};

struct Slots {
  int budget = 0;    // for all pools together
  int ordinary = 0;  // max_connections, less what PostgreSQL itself reserves
};

// What the server checks at a login, beyond the policy catalog. The pooler must check it too,
// because a pool's open connections serve new clients without one.
struct Rights {
  Catalog memberships;  // every grant, since pg_hba.conf counts those that confer nothing as well
  std::map<Scope, int> connection_limits;  // of the roles and databases that have one
};

// Each login role with each open database in which it has a pool_mode, or that is in `also`.
std::vector<Scope> scopes_to_pool(const Catalog& catalog, const std::set<Scope>& also = {});

// A pool for each of `scopes`, by transaction where there is no pool_mode.
Roster build_roster(const Catalog& catalog, const std::vector<Scope>& scopes, const Rights& rights,
                    Slots slots);

}  // namespace pool_manager::core::pooler
