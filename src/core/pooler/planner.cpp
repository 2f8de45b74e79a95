#include "core/pooler/planner.h"

#include <algorithm>

namespace pool_manager::core::pooler {

void Planner::adopt(Roster roster, int processes, int starting_size) {
  std::swap(roster, roster_);
  processes_ = processes;
  starting_size_ = starting_size;

  std::map<Scope, Pool*> pools;
  for (Pool& pool : roster_.pools) {
    if (!pool.fixed) pool.wanted = start_of(pool);
    pools[pool.scope()] = &pool;
  }
  for (const Pool& before : roster.pools) {
    const auto found = pools.find(before.scope());
    Pool* pool = found == pools.end() ? nullptr : found->second;
    // An open connection would go on as a role that is gone, or in the belief of another mode.
    if (pool == nullptr || pool->mode != before.mode || pool->label() != before.label()) {
      reconnect(before.database);
    }
    if (pool != nullptr) {
      inherit(*pool, before);
    } else {
      states_.erase(before.scope());
    }
  }
  for (auto epoch = epochs_.begin(); epoch != epochs_.end();) {
    epoch = roster_.databases.contains(epoch->first) ? std::next(epoch) : epochs_.erase(epoch);
  }
  refit();
}

void Planner::inherit(Pool& pool, const Pool& before) {
  pool.in_use = before.in_use;
  std::string& reason = states_[pool.scope()].reason;
  if (pool.fixed && (!before.fixed || pool.wanted != before.wanted)) {
    reason = "pool_size was set to " + std::to_string(pool.wanted);
  } else if (!pool.fixed && pool.in_use) {
    pool.wanted = before.fixed ? before.size : before.wanted;
  } else if (!pool.fixed && before.fixed) {
    reason = "pool_size was set to auto";
  }
}

void Planner::observe(Clock::time_point now, const Observations& seen, bool may_resize,
                      int direct) {
  const Observation nothing;
  // Direct sessions get no slot that a pool has already, or a storm of them would drive it out.
  const int set_aside = std::min(direct, direct_ + fit_.spare);
  const bool has_more_room = set_aside < direct_;
  fit_.spare -= set_aside - std::exchange(direct_, set_aside);
  bool changed = false;
  for (Pool& pool : roster_.pools) {
    const auto found = seen.find(pool.scope());
    const Observation& observation = found == seen.end() ? nothing : found->second;
    State& state = states_[pool.scope()];
    // PgBouncer closes only idle connections, and a pool with a queue never has one.
    if (observation.servers <= state.most) state.samples_to_shrink = 0;
    if (state.samples_to_shrink > 0 && --state.samples_to_shrink == 0) reconnect(pool.database);
    const bool surplus_fell = state.open > std::max(state.most, observation.servers);
    state.open = observation.servers;
    changed |= pool.contested && (surplus_fell || has_more_room);
    const std::pair before(pool.in_use, pool.wanted);
    if (observation.clients + observation.servers > 0) state.last_used = now;
    pool.in_use = state.last_used && now - *state.last_used < kUnusedAfter;
    if (!pool.fixed && !pool.in_use && before.first) {
      pool.wanted = start_of(pool);
      state.reason = "it has no clients and no connections left";
    } else if (!pool.fixed && pool.in_use && may_resize) {
      steer(now, pool, observation);
    }
    changed |= before != std::pair(pool.in_use, pool.wanted);
  }
  if (changed) refit();
}

bool Planner::release(const std::string& database, const Observations& seen) {
  int servers = 0;
  for (const Pool& pool : roster_.pools) {
    const auto found = seen.find(pool.scope());
    if (pool.database != database || found == seen.end()) continue;
    if (found->second.clients > 0) return false;
    servers += found->second.servers;
  }
  if (servers > 0) reconnect(database);
  return true;
}

void Planner::reconnect(const std::string& database) { epochs_[database] = ++revision_; }

int Planner::start_of(const Pool& pool) const {
  const int least = pool.mode == PoolMode::Session ? kUnmeasuredSize : processes_;
  return std::max(starting_size_, least);
}

int Planner::target_of(const Pool& pool, const Observation& seen, std::string& why) const {
  const int start = start_of(pool);
  if (pool.mode == PoolMode::Session) {
    why = "each of its " + std::to_string(seen.clients) + " sessions needs a connection";
    return std::max(start, seen.clients + seen.clients / 4);
  }
  int needed = std::min(seen.busy + seen.waiting, kUnmeasuredSize);
  int least = std::max(start, seen.busy);
  why = std::to_string(seen.busy) + " connections are busy; too few transactions to measure";
  if (seen.recommended) {
    needed = *seen.recommended;
    // Each further waiter slows a hot lock down, so the advice's margin is no reason to grow.
    if (seen.fills_its_locks) needed = std::min(needed, pool.size);
    if (seen.holders.locks_are_aside(seen.rate)) needed = seen.recommended_but_for_locks;
    // Spare connections cost nothing until clients compete for them.
    least = seen.waiting > 0 ? processes_ : start;
    why = seen.reason;
  }
  const int held = std::min(seen.holders.count(seen.rate, start), seen.busy);
  if (held > 0)
    why = std::to_string(held) + " connections are held by long or blocked transactions; " + why;
  const int free = std::max(seen.recommended ? needed : start, held / 2);
  return std::max({least, needed, held > 0 ? held + free : 0});
}

void Planner::steer(Clock::time_point now, Pool& pool, const Observation& seen) {
  State& state = states_[pool.scope()];
  std::string why;
  const int target = target_of(pool, seen, why);
  // Clients also wait while the pool is paused or still connecting, or for the pooler itself, none
  // of which a larger pool cures. If it cannot connect, though, another pool may have to give way.
  const bool is_full =
      seen.busy * processes_ >= pool.size || (seen.busy > 0 && seen.longest_wait >= 1);
  const bool waits_for_pooler =
      seen.pooler_saturated && seen.requests >= kHeavyTraffic * processes_;
  const bool has_queue = seen.waiting > 0 && is_full && !waits_for_pooler;
  const bool harms = pool.contested || (seen.server_bound && seen.busy > target);
  const int next = state.resizer.next_size(now, pool.size, {target, has_queue, harms});
  if (next == pool.size) {
    // A wish that the limits denied stands only while it is still wanted and one step away.
    pool.wanted = std::min({pool.wanted, std::max(target, pool.size), pool.size * 2});
    return;
  }
  pool.wanted = next;
  state.reason = has_queue ? std::to_string(seen.waiting) + " clients are waiting; " + why : why;
}

// A role has a pool in every database, so one event speaks for all those that are not in use.
void Planner::note_size(const Pool& pool, std::set<Oid>& reported_roles) {
  State& state = states_[pool.scope()];
  // The reason for a wish to grow keeps until the wish is granted, and does not explain a cut.
  const bool denied = !pool.fixed && pool.size < pool.wanted && pool.size <= state.size;
  const std::string reason = denied ? "" : std::exchange(state.reason, {});
  const bool matters = pool.in_use || (!reason.empty() && !reported_roles.contains(pool.role->oid));
  if (matters && state.size != 0 && state.size != pool.size) {
    reported_roles.insert(pool.role->oid);
    resizes_.push_back({pool.role->name, pool.database,
                        "from " + std::to_string(state.size) + " to " + std::to_string(pool.size) +
                            ": " +
                            (reason.empty() ? "its share of the connections changed" : reason)});
  }
  if (pool.size + pool.reserve < state.most) state.samples_to_shrink = 2;
  state.size = pool.size;
  state.most = pool.size + pool.reserve;
}

// Connections that one pool has lost stay open for a while, and the server would refuse a pool that
// tried to open them at once.
void Planner::await_surplus() {
  int surplus = 0;
  for (const Pool& pool : roster_.pools) {
    if (!pool.in_use || !pool.contested) continue;
    State& state = states_[pool.scope()];
    if (pool.size + pool.reserve < state.most) state.open = std::max(state.open, state.most);
    surplus += std::max(state.open - pool.size - pool.reserve, 0);
  }
  for (Pool& pool : roster_.pools) {
    if (!pool.in_use || !pool.contested || pool.fixed) continue;
    const int withheld = std::clamp(
        pool.size - std::max({states_[pool.scope()].size, starting_size_, processes_}), 0, surplus);
    pool.size -= withheld;
    surplus -= withheld;
  }
}

void Planner::refit() {
  fit_ = fit_pools(roster_.pools, roster_.limits, processes_, {starting_size_, direct_});
  await_surplus();
  std::set<Oid> reported;
  for (const bool in_use : {true, false}) {
    for (const Pool& pool : roster_.pools) {
      if (pool.in_use == in_use) note_size(pool, reported);
    }
  }
  ++revision_;
}

}  // namespace pool_manager::core::pooler
