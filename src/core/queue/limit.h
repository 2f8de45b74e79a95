// Which queue a session belongs to.
#pragma once

#include <optional>

#include "core/policy/policy.h"

namespace pool_manager::core {

struct QueueLimit {
  Scope scope;  // names the queue; the database is kAny if it spans all of them
  int max_active;
};

// A group's members share its queue. A limit on a database or the server gives each role its own.
// An exemption lifts the limits that are less specific than it is.
inline std::optional<QueueLimit> queue_limit(const Policy& policy, Oid role) {
  const Value& limit = policy[Setting::MaxActive];
  if (limit.amount == 0) return std::nullopt;
  if (policy.baseline == Baseline::Exempt && limit.level < policy[Setting::Baseline].level) {
    return std::nullopt;
  }
  return QueueLimit{{limit.scope.role != kAny ? limit.scope.role : role, limit.scope.database},
                    limit.amount};
}

}  // namespace pool_manager::core
