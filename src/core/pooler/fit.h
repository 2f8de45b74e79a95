// Fits what the pools want into what the server allows.
#pragma once

#include <functional>
#include <optional>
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
  // Of the limit on unreserved slots alone: how many of them automatic pools leave free.
  std::optional<int> headroom{};
};

// What the automatic pools leave to other sessions, once each has `floor`.
struct SetAside {
  int floor = 0;
  int direct = 0;  // slots, beyond the headroom
};

struct Fit {
  std::vector<Problem> problems;
  int spare = 0;  // unreserved slots that are neither set aside nor given to a pool in use
};

// Sets each pool's size and reserve. Every pool gets one connection in each process. Then come, as
// far as the limits go and evenly among equals: fixed sizes, automatic pools in use, their
// reserves, and roles that are not in use, each of which counts once however many databases it has.
Fit fit_pools(std::vector<Pool>& pools, const std::vector<Limit>& limits, int processes,
              SetAside aside = {});

}  // namespace pool_manager::core::pooler
