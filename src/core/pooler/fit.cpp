#include "core/pooler/fit.h"

#include <algorithm>
#include <map>

namespace pool_manager::core::pooler {
namespace {

// Where one limit lets a pool take connections from, in order of preference.
struct Sources {
  const Limit* limit = nullptr;
  std::vector<const Allowance*> allowances;
};

struct Claim {
  Pool* pool = nullptr;
  std::vector<Sources> limits;
};

bool is_short(const Pool& pool) { return pool.size < pool.wanted; }

Claim claim_for(Pool& pool, const std::vector<Limit>& limits) {
  Claim claim{&pool, {}};
  for (const Limit& limit : limits) {
    if (!limit.shared.covers(pool)) continue;
    Sources& sources = claim.limits.emplace_back(Sources{&limit, {}});
    for (const Allowance& reservation : limit.reservations) {
      if (reservation.covers(pool)) sources.allowances.push_back(&reservation);
    }
    sources.allowances.push_back(&limit.shared);
  }
  return claim;
}

class Ledger {
 public:
  // The limit that has no room for another connection.
  const Limit* obstacle(const Claim& claim) {
    for (const Sources& sources : claim.limits) {
      if (!has_room(next_of(sources))) return sources.limit;
    }
    return nullptr;
  }

  void take(const Claim& claim, int Pool::* count) {
    for (const Sources& sources : claim.limits) ++used_[next_of(sources)];
    ++(claim.pool->*count);
  }

  void set_aside(const Limit& limit, int connections) { used_[&limit.shared] += connections; }
  int spare(const Limit& limit) {
    return std::max(limit.shared.connections - used_[&limit.shared], 0);
  }

  // Hands out one connection at a time, in turns, while `lacks` holds and the limits allow it.
  template <typename Lacks>
  void share_out(std::vector<Claim> claims, int Pool::* count, Lacks lacks) {
    while (!claims.empty()) {
      std::vector<Claim> served;
      for (Claim& claim : claims) {
        if (!lacks(*claim.pool) || obstacle(claim) != nullptr) continue;
        take(claim, count);
        served.push_back(std::move(claim));
      }
      claims = std::move(served);
    }
  }

 private:
  bool has_room(const Allowance* allowance) { return used_[allowance] < allowance->connections; }
  const Allowance* next_of(const Sources& sources) {
    return *std::find_if(sources.allowances.begin(), sources.allowances.end() - 1,
                         [&](const Allowance* allowance) { return has_room(allowance); });
  }

  std::map<const Allowance*, int> used_;
};

// The pools that hold connections: those in use, and the largest of each role that has none in use.
std::vector<Pool*> holders(std::vector<Pool>& pools) {
  std::vector<Pool*> result;
  std::map<Oid, Pool*> first_of_role;
  for (Pool& pool : pools) {
    if (pool.in_use) result.push_back(&pool);
    Pool*& first = first_of_role[pool.role->oid];
    if (first == nullptr || pool.in_use || (!first->in_use && pool.wanted > first->wanted)) {
      first = &pool;
    }
  }
  for (const auto& [oid, pool] : first_of_role) {
    if (!pool->in_use) result.push_back(pool);
  }
  return result;
}

// An unused pool borrows from its role's other pools until its first client has been noticed.
void size_the_unused(std::vector<Pool>& pools, int processes) {
  std::map<Oid, int> held;
  for (const Pool& pool : pools) held[pool.role->oid] += pool.size;
  for (Pool& pool : pools) {
    if (pool.size == 0) pool.size = std::clamp(pool.wanted, processes, held[pool.role->oid]);
  }
}

void mark_contested(const std::vector<Claim>& claims, Ledger& ledger) {
  std::set<const Limit*> obstacles;
  for (const Claim& claim : claims) {
    if (claim.pool->in_use && is_short(*claim.pool)) obstacles.insert(ledger.obstacle(claim));
  }
  for (const Claim& claim : claims) {
    for (const Sources& sources : claim.limits)
      claim.pool->contested |= obstacles.contains(sources.limit);
  }
}

Problem size_problem(const Pool& pool, const std::string& cause) {
  return {false, "pooler_size_limited", pool.label(),
          "pool_size is " + std::to_string(pool.wanted) + " but the pool has " +
              std::to_string(pool.size) + " connections, because of " + cause,
          alter_pool(pool, "pool_size", std::to_string(pool.size), pool.sized_for_role)};
}

Problem overflow_problem(const Limit& limit) {
  return {false, "pooler_too_many_pools", limit.name,
          "one connection for each pool in each process is already more than the " +
              std::to_string(limit.shared.connections) + " allowed; some pools will have to wait",
          then_reload("Raise that limit, pool fewer roles or run fewer pooler_processes.")};
}

}  // namespace

Fit fit_pools(std::vector<Pool>& pools, const std::vector<Limit>& limits, int processes,
              SetAside aside) {
  for (Pool& pool : pools) {
    pool.size = pool.reserve = 0;
    pool.contested = false;
  }
  Ledger ledger;
  std::vector<Claim> claims;
  std::set<const Limit*> exceeded;
  for (Pool* pool : holders(pools)) {
    const Claim& claim = claims.emplace_back(claim_for(*pool, limits));
    while (pool->size < processes) {
      if (const Limit* limit = ledger.obstacle(claim)) exceeded.insert(limit);
      ledger.take(claim, &Pool::size);
    }
  }

  ledger.share_out(claims, &Pool::size, [](const Pool& p) { return p.fixed && is_short(p); });
  Fit fit;
  for (const Claim& claim : claims) {
    const Pool& pool = *claim.pool;
    if (!pool.fixed || pool.size == pool.wanted) continue;
    fit.problems.push_back(size_problem(
        pool, is_short(pool) ? ledger.obstacle(claim)->name : "pool_manager.pooler_processes"));
  }
  ledger.share_out(claims, &Pool::size,
                   [&](const Pool& p) { return p.in_use && is_short(p) && p.size < aside.floor; });
  for (const Limit& limit : limits) {
    if (limit.headroom) ledger.set_aside(limit, *limit.headroom + aside.direct);
  }
  ledger.share_out(claims, &Pool::size, [](const Pool& p) { return p.in_use && is_short(p); });
  mark_contested(claims, ledger);
  ledger.share_out(claims, &Pool::reserve, [](const Pool& pool) {
    return pool.in_use && !pool.fixed && pool.reserve < std::max(2, pool.size / 10);
  });
  for (const Limit& limit : limits) {
    if (!limit.headroom) continue;
    fit.spare = ledger.spare(limit);
    ledger.set_aside(limit, -*limit.headroom - aside.direct);  // the rest hold no connections yet
  }
  ledger.share_out(claims, &Pool::size, [](const Pool& p) { return !p.in_use && is_short(p); });
  size_the_unused(pools, processes);

  for (const Limit* limit : exceeded) fit.problems.push_back(overflow_problem(*limit));
  return fit;
}

}  // namespace pool_manager::core::pooler
