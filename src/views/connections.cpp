// The connections view: sessions counted by role, database and application.
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "sessions/snapshot.h"

namespace pool_manager {
namespace {

using core::State;

struct Key {
  core::Scope scope;
  core::Name application;

  bool operator==(const Key&) const = default;
};

struct KeyHash {
  size_t operator()(const Key& key) const {
    return std::hash<std::string_view>()(key.application.view()) + key.scope.role * 31UL +
           key.scope.database * 1'000'003UL;
  }
};

struct Group {
  core::Name role_name;
  core::Name database_name;
  int total = 0;
  int active = 0;
  int idle = 0;
  int waiting_for_lock = 0;
  Time oldest_transaction;

  void add(const core::Reading& reading) {
    total += 1;
    active += reading.state == State::Active ? 1 : 0;
    idle += reading.state == State::Idle ? 1 : 0;
    waiting_for_lock += reading.wait == core::Wait::Lock ? 1 : 0;
    const Time start = reading.transaction_start;
    if (start != kNoTime && (oldest_transaction == kNoTime || start < oldest_transaction)) {
      oldest_transaction = start;
    }
  }
};

}  // namespace

SQL_FUNCTION(connections) {
  Rows rows(fcinfo);
  auto& groups = make_owned<std::unordered_map<Key, Group, KeyHash>>();
  with_lock(registry_lock, LW_SHARED, [&] {
    guarded([&] {
      for_each_slot([&](int slot) {
        Group& group = groups[{activities[slot].scope, read_application(slot)}];
        if (group.total == 0) {
          group.role_name = identities[slot].role_name;
          group.database_name = identities[slot].database_name;
        }
        group.add(read_session(slot).reading);
      });
    });
  });
  const Time now = current_time();
  for (const auto& [key, group] : groups) {
    rows.add(group.role_name, group.database_name, key.application, group.total, group.active,
             group.idle, group.total - group.active - group.idle, group.waiting_for_lock,
             age_at(now, group.oldest_transaction));
  }
  return Rows::done();
}

}  // namespace pool_manager
