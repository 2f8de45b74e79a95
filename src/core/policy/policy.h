// The settings in effect for one role in one database.
#pragma once

#include <string>

#include "core/policy/catalog.h"

namespace pool_manager::core {

// From the least specific to the most.
enum class Level : uint8_t { Default, Server, AllRoles, Database, Group, Role };

struct Value {
  int amount = 0;
  Level level = Level::Default;
  Scope scope;  // where it is stored; for a group's setting, the group

  bool operator==(const Value&) const = default;
};

// Trivially copyable: each session's policy lives in shared memory.
struct Policy {
  bool enabled = true;  // pool_manager.enabled; when off, nothing may act
  bool superuser = false;
  Baseline baseline = Baseline::Observe;
  // The most that a session may ask for, in milliseconds; 0 is no ceiling.
  std::array<int, kTimeoutCount> ceilings{};
  // What PostgreSQL alone would give a new session: it knows nothing of groups.
  std::array<int, kTimeoutCount> stock{};
  std::array<Value, kSettingCount> values{};

  const Value& operator[](Setting setting) const { return values[index_of(setting)]; }
  [[nodiscard]] int ceiling(Setting timeout) const { return ceilings[index_of(timeout)]; }
  [[nodiscard]] bool enforced() const { return enabled && baseline == Baseline::Enforce; }
  // Whether there is any limit to enforce, or to record breaches of.
  [[nodiscard]] bool has_limits() const;
  [[nodiscard]] bool exceeds_ceiling(Setting timeout, int requested) const;
  // The timeout of a session that asked for `requested`, or that never set it.
  [[nodiscard]] int effective(Setting timeout, std::optional<int> requested) const;

  bool operator==(const Policy& other) const;
};

// The most specific setting wins: role in database, role, the strictest of the role's groups,
// database, all roles, postgresql.conf. Only a superuser's own settings apply to it.
Policy resolve(const Catalog& catalog, Oid role, Oid database);

// A value as SHOW would print it.
std::string format_value(Setting setting, int amount);

// Where a value comes from, in words: `group "web" in database "shop"`.
std::string describe_source(const Catalog& catalog, const Value& value);

}  // namespace pool_manager::core
