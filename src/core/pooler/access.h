// Who gets in through the pooler, and how the pooler gets in at the server.
//
// The server sees only the pooler, so the pooler has to apply pg_hba.conf itself. Every rule is
// spelled out by name for the pools it covers, and whatever PgBouncer cannot check is refused.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/pooler/hba_rule.h"

namespace pool_manager::core::pooler {

// A way from the pooler to the server.
struct Link {
  std::string host;  // a socket directory or a numeric address
  std::optional<Address> address;
  bool tls = false;
};

struct Server {
  HbaContext context;
  std::vector<Link> links;  // not empty, cheapest first
  bool listens_on_tcp = true;
  std::string system_user;  // runs both the server and the pooler
};

struct Access {
  std::string hba;    // PgBouncer's auth_hba_file
  std::string users;  // its auth_file
  Link link;
  std::vector<Problem> problems;
};

Access plan_access(const std::vector<HbaLine>& lines, const std::vector<Pool>& pools,
                   const Server& server);

}  // namespace pool_manager::core::pooler
