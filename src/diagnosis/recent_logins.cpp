// The latest logins, so that a storm can be traced to its application after the sessions have left.
// `lock` guards the ring; a login holds it for one copy.
#include "platform/postgres.h"

#include "diagnosis/diagnosis.h"
#include "platform/rows.h"
#include "platform/shared_memory.h"
#include "platform/sql_function.h"
#include "sessions/login.h"
#include "sessions/pools.h"

extern "C" {
#include "utils/guc.h"
}

namespace pool_manager {
namespace {

struct Login {
  Time at;
  core::Name role_name;
  core::Name application;
};

constexpr size_t kCapacity = 2048;

Login* ring = nullptr;
size_t* count = nullptr;
LWLock* lock = nullptr;

void record_login() {
  Login login{current_time(), {}, application_name};
  with_lock(registry_lock, LW_SHARED, [&] { login.role_name = identities[me.slot].role_name; });
  with_lock(lock, LW_EXCLUSIVE, [&] { ring[(*count)++ % kCapacity] = login; });
}

}  // namespace

void install_recent_logins() {
  request_shared<ring>("pool_manager logins", kCapacity);
  request_shared<count>("pool_manager login count");
  request_lock("pool_manager logins", &lock);
  on_login.add(record_login);
  on_reset_stats.add([] { with_lock(lock, LW_EXCLUSIVE, [] { *count = 0; }); });
}

SQL_FUNCTION(recent_logins) {
  Rows rows(fcinfo);
  std::span<Login> copy;
  with_lock(lock, LW_SHARED, [&] {
    copy = allocate<Login>(std::min(*count, kCapacity));
    std::copy_n(ring, copy.size(), copy.begin());
  });
  for (const Login& login : copy) rows.add(login.at, login.role_name, login.application);
  return Rows::done();
}

}  // namespace pool_manager
