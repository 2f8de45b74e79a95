// Fits what the pools want into what the server allows.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/pooler/pool.h"

namespace pool_manager::core::pooler {

// A number of connections that some pools have between them.
struct Allowance {
  int connections = 0;
  std::function<bool(const Pool&)> covers;
};

// A pool that the limit covers draws on its own reservations first, and then on `shared`.
struct Limit {
  std::string name;  // "the connection budget"
  Allowance shared;
  std::vector<Allowance> reservations{};
};

// Sets each pool's size and reserve. Every pool gets one connection in each process. Then come, as
// far as the limits go and evenly among equals: fixed sizes, automatic pools in use, their
// reserves, and roles that are not in use, each of which counts once however many databases it has.
std::vector<Problem> fit_pools(std::vector<Pool>& pools, const std::vector<Limit>& limits,
                               int processes);

}  // namespace pool_manager::core::pooler
