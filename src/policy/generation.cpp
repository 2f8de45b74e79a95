#include "policy/generation.h"

#include "platform/shared_memory.h"
#include "platform/utility_hook.h"
#include "policy/role_settings.h"
#include "worker/worker.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_db_role_setting.h"
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace pool_manager {
namespace {

struct Shared {
  std::atomic<uint64_t> generation{1};
  core::ServerDefaults defaults = read_server_defaults();  // under `lock`
};
Shared* shared = nullptr;
LWLock* lock = nullptr;

bool changed_in_transaction = false;

void advance() { ++shared->generation; }

void end_transaction(XactEvent event, void* /*argument*/) {
  if (!changed_in_transaction) return;
  if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
    return;
  changed_in_transaction = false;
  if (event != XACT_EVENT_COMMIT) return;
  advance();
  wake_worker();
}

// PostgreSQL sends no invalidation for pg_db_role_setting.
void announce_change(NodeTag statement) {
  if (!changes_policy(statement)) return;
  CacheInvalidateRelcacheByRelid(DbRoleSettingRelationId);
  static bool follows_transactions = false;
  if (!follows_transactions) RegisterXactCallback(end_transaction, nullptr);
  follows_transactions = changed_in_transaction = true;
}

void publish_server_defaults() {
  const core::ServerDefaults defaults = read_server_defaults();
  with_lock(lock, LW_EXCLUSIVE, [&] { shared->defaults = defaults; });
  advance();
}

void listen_for_changes() {
  for (const int cache : {AUTHOID, AUTHMEMROLEMEM, DATABASEOID}) {
    CacheRegisterSyscacheCallback(
        cache, [](Datum /*argument*/, int /*cache*/, uint32 /*hash*/) { advance(); }, 0);
  }
  CacheRegisterRelcacheCallback(
      [](Datum /*argument*/, Oid relation) {
        if (relation == DbRoleSettingRelationId || relation == InvalidOid) advance();
      },
      0);
  publish_server_defaults();
}

}  // namespace

void install_policy_generation() {
  request_shared<shared>("pool_manager policy");
  request_lock("pool_manager_policy", &lock);
  after_utility.add(announce_change);
  on_worker_start.add(listen_for_changes);
  on_worker_reload.add(publish_server_defaults);
}

uint64_t policy_generation() { return shared->generation; }

core::ServerDefaults server_defaults() {
  core::ServerDefaults defaults;
  with_lock(lock, LW_SHARED, [&] { defaults = shared->defaults; });
  return defaults;
}

bool changes_policy(NodeTag statement) {
  switch (statement) {
    case T_AlterRoleSetStmt:
    case T_AlterDatabaseSetStmt:
    case T_AlterRoleStmt:
    case T_CreateRoleStmt:
    case T_DropRoleStmt:
    case T_GrantRoleStmt:
    case T_DropOwnedStmt:
      return true;
    default:
      return false;
  }
}

}  // namespace pool_manager
