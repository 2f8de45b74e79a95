#include "policy/login_cache.h"

#include "policy/load.h"
#include "worker/worker.h"

extern "C" {
#include "access/xlog.h"
}

namespace pool_manager {
namespace {

constexpr size_t kEntries = 31;

struct Entry {
  uint64_t generation = 0;
  Time read_at;
  Identity session;
};
Entry* entries = nullptr;

}  // namespace

void install_login_cache() { request_shared<entries>("pool_manager login cache", kEntries); }

// A change that is replayed or was prepared moves the generation only at the worker's next tick,
// if the worker runs. So a standby always reads the catalogs, and no entry outlives a tick.
void find_login_policy(Identity& session, uint64_t generation) {
  Entry& entry = entries[(session.scope.role + 7 * session.scope.database) % kEntries];
  const Time now = current_time();
  bool found = false;
  with_lock(registry_lock, LW_SHARED, [&] {
    found = entry.generation == generation && entry.session.scope == session.scope &&
            std::chrono::abs(now - entry.read_at) < kTickInterval;
    if (found) session = entry.session;
  });
  if (found) return;
  assign_policy(session, load_catalog_for(session.scope));
  if (RecoveryInProgress()) return;
  with_lock(registry_lock, LW_EXCLUSIVE, [&] { entry = {generation, now, session}; });
}

}  // namespace pool_manager
