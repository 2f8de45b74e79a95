#include "core/pooler/roster.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "core/clock.h"
#include "core/policy/policy.h"
#include "core/pooler/ini.h"
#include "core/slots/quota.h"

namespace pool_manager::core::pooler {
namespace {

std::string seconds_text(int milliseconds) {
  return std::to_string(milliseconds / 1000) + "." +
         std::to_string(1000 + milliseconds % 1000).substr(1);
}

PoolMode mode_in(const Policy& policy) {
  return static_cast<PoolMode>(policy[Setting::PoolMode].amount);
}

bool any_pool(const Pool& /*pool*/) { return true; }

class RosterBuilder {
 public:
  RosterBuilder(const Catalog& catalog, const Rights& rights)
      : catalog_(catalog), rights_(rights) {}

  void add(Scope scope) {
    if (is_barred(scope)) return;
    const Policy policy = resolve(catalog_, scope.role, scope.database);
    const PoolMode mode = mode_in(policy);
    add_pool(scope, mode == PoolMode::Off ? PoolMode::Transaction : mode, policy);
  }

  Roster finish(Slots slots) {
    for (Problem& problem : settle_modes(roster_.pools)) roster_.problems.push_back(problem);
    roster_.limits.push_back({"the connection budget", {slots.budget, any_pool}});
    add_reservations(slots);
    for (const auto& [holder, cap] : caps_) {
      add_cap("max_slots of " + std::string(catalog_.role_name(holder.role).view()), cap,
              members_[holder]);
    }
    add_connection_limits();
    roster_.options["max_db_connections"] = std::to_string(slots.budget);
    choose_timeouts();
    for (const auto& [oid, database] : catalog_.databases) {
      roster_.databases.emplace(database.name.view());
    }
    return std::move(roster_);
  }

 private:
  const Role* role_of(Oid oid) {
    std::unique_ptr<Role>& role = roster_.roles[oid];
    if (role) return role.get();
    role = std::make_unique<Role>(Role{oid, catalog_.role_name(oid).c_str(), {}, {}});
    role->groups.insert(role->name);
    for (const Oid group : rights_.memberships.groups_of(oid)) {
      role->groups.emplace(catalog_.role_name(group).view());
    }
    return role.get();
  }

  void add_pool(Scope scope, PoolMode mode, const Policy& policy) {
    const int size = policy[Setting::PoolSize].amount;
    Pool pool{scope.database, catalog_.database_name(scope.database).c_str(), role_of(scope.role),
              mode};
    pool.fixed = size > 0;
    pool.wanted = std::max(size, 1);
    pool.sized_for_role = policy[Setting::PoolSize].scope.database == kAny;
    if (!is_expressible(pool)) {
      refuse(pool, "PgBouncer cannot serve a database named pgbouncer or a name with a line break");
    } else if (roster_.pools.size() == Roster::kMostPools) {
      refuse(pool, "there are already " + std::to_string(Roster::kMostPools) +
                       " pools; set pool_mode for single databases instead of for whole roles");
    } else {
      roster_.pools.push_back(pool);
      note_policy(scope, policy);
    }
  }

  void refuse(const Pool& pool, const std::string& why) {
    if (!refusals_.insert(why).second) return;
    roster_.problems.push_back(
        {false, "pooler_pool_left_out", pool.label(), why, alter_pool(pool, "pool_mode", "off")});
  }

  void note_policy(Scope scope, const Policy& policy) {
    const Claim claim(catalog_, scope, policy);
    for (const Quota& quota : claim.quotas()) {
      if (quota.reserved > 0) reservers_[quota.scope].insert(scope);
      if (quota.max_slots == 0) continue;
      caps_[quota.scope] = quota.max_slots;
      members_[quota.scope].insert(scope);
    }
    const Value& wait = policy[Setting::QueueTimeout];
    const int limit = wait.level == Level::Default ? kDefaultQueueTimeout : wait.amount;
    longest_wait_ = std::max(longest_wait_, limit == 0 ? INT_MAX : limit);
    if (wait.level != Level::Default && limit != 0 && policy[Setting::MaxActive].amount == 0) {
      waits_[scope.role] = limit;
    }
    const int idle = policy.effective(Setting::IdleSessionTimeout, std::nullopt);
    if (idle > 0) shortest_idle_ = std::min(shortest_idle_, idle);
  }

  static std::function<bool(const Pool&)> among(std::set<Scope> scopes) {
    return [scopes = std::move(scopes)](const Pool& pool) { return scopes.contains(pool.scope()); };
  }

  void add_cap(const std::string& name, int connections, const std::set<Scope>& pools) {
    if (!pools.empty()) {
      roster_.limits.push_back({name, {connections, among(pools)}});
    }
  }

  void add_reservations(Slots slots) {
    const int unreserved = std::max(slots.ordinary - total_reserved(catalog_), 0);
    Limit limit{"the slots reserved for other roles", {unreserved, any_pool}};
    // The share that the budget leaves free when nothing is reserved.
    const double free_share =
        1 - static_cast<double>(slots.budget) / std::max(slots.ordinary, slots.budget);
    limit.headroom = static_cast<int>(std::lround(unreserved * free_share));
    for (const Quota& quota : quotas_in(catalog_)) {
      const auto found = reservers_.find(quota.scope);
      if (found == reservers_.end()) continue;
      limit.reservations.push_back({quota.reserved, among(found->second)});
    }
    roster_.limits.push_back(std::move(limit));
  }

  [[nodiscard]] bool is_barred(Scope scope) const {
    const auto is_zero = [&](Scope holder) {
      const auto found = rights_.connection_limits.find(holder);
      return found != rights_.connection_limits.end() && found->second == 0;
    };
    return !catalog_.is_superuser(scope.role) &&
           (is_zero({scope.role, kAny}) || is_zero({kAny, scope.database}));
  }

  void add_connection_limits() {
    std::map<Scope, std::set<Scope>> pools_of;
    for (const Pool& pool : roster_.pools) {
      if (catalog_.is_superuser(pool.role->oid)) continue;
      pools_of[{pool.role->oid, kAny}].insert(pool.scope());
      pools_of[{kAny, pool.database_oid}].insert(pool.scope());
    }
    for (const auto& [holder, limit] : rights_.connection_limits) {
      add_cap(
          holder.role != kAny ? "the role's CONNECTION LIMIT" : "the database's CONNECTION LIMIT",
          limit, pools_of[holder]);
    }
  }

  // PgBouncer has one queue timeout, so no role's clients give up sooner than it asked.
  void choose_timeouts() {
    if (longest_wait_ > 0) {
      roster_.options["query_wait_timeout"] =
          seconds_text(longest_wait_ == INT_MAX ? 0 : longest_wait_);
    }
    for (const auto& [role, wait] : waits_) {
      if (wait == longest_wait_) continue;
      const std::string asked = format_limit(std::chrono::milliseconds(wait));
      roster_.problems.push_back(
          {false, "pooler_queue_timeout", roster_.roles.at(role)->name,
           "its clients may wait longer than " + asked +
               " in the pooler, which applies the longest queue_timeout of all pooled roles",
           then_reload("Give every pooled role a queue_timeout of at most " + asked + ".")});
    }
    // The pooler must retire an idle connection before the server ends it under a client's hands.
    if (shortest_idle_ / 2 < kDefaultServerIdleTimeout) {
      roster_.options["server_idle_timeout"] = seconds_text(std::max(shortest_idle_ / 2, 1));
    }
  }

  const Catalog& catalog_;
  const Rights& rights_;
  Roster roster_;
  std::set<std::string> refusals_;
  std::map<Scope, int> caps_;                   // by the role or group that has one
  std::map<Scope, std::set<Scope>> members_;    // the pools under each cap
  std::map<Scope, std::set<Scope>> reservers_;  // and those that share each reservation
  std::map<Oid, int> waits_;                    // queue timeouts that are meant for the pooler
  int longest_wait_ = 0;
  int shortest_idle_ = INT_MAX;
};

}  // namespace

std::vector<Scope> scopes_to_pool(const Catalog& catalog, const std::set<Scope>& also) {
  std::vector<Scope> scopes;
  for (const auto& [role, attributes] : catalog.roles) {
    if (!attributes.can_login) continue;
    std::map<Oid, bool> pooled_in;
    for (const Oid database : catalog.databases_with_settings(role)) {
      pooled_in[database] = mode_in(resolve(catalog, role, database)) != PoolMode::Off;
    }
    for (const auto& [oid, database] : catalog.databases) {
      const bool pooled = pooled_in.at(pooled_in.contains(oid) ? oid : kAny);
      if (database.allows_connections && (pooled || also.contains({role, oid}))) {
        scopes.push_back({role, oid});
      }
    }
  }
  std::ranges::sort(scopes);  // so that a new role never displaces an older one
  return scopes;
}

Roster build_roster(const Catalog& catalog, const std::vector<Scope>& scopes, const Rights& rights,
                    Slots slots) {
  RosterBuilder builder(catalog, rights);
  for (const Scope scope : scopes) builder.add(scope);
  return builder.finish(slots);
}

}  // namespace pool_manager::core::pooler
