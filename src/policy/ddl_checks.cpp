#include "policy/ddl_checks.h"

#include "core/policy/loosening.h"
#include "core/slots/quota.h"
#include "platform/compat.h"
#include "platform/guard.h"
#include "platform/utility_hook.h"
#include "policy/generation.h"
#include "policy/load.h"
#include "sessions/registry.h"
#include "slots/budget.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_db_role_setting.h"
#include "commands/dbcommands.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
}

namespace pool_manager {
namespace {

using core::Catalog;
using core::Setting;

// Two changes can each pass a check that they would fail together, so checks take turns.
enum class Turn : Oid { Loosening = 1, Reservations = 2 };

void take_turn(Turn turn) {
  LockSharedObject(DbRoleSettingRelationId, static_cast<Oid>(turn), 0, ExclusiveLock);
}

// What the running statement has to be checked for. These statements run no other.
struct Pending {
  const Catalog* before = nullptr;  // set if it might loosen a limit
  std::optional<core::Scope> quota;
  bool reserves = false;
  int reserved_before = 0;
};
Pending pending;

VariableSetStmt* assignment_in(Node* statement) {
  if (IsA(statement, AlterRoleSetStmt)) return castNode(AlterRoleSetStmt, statement)->setstmt;
  if (IsA(statement, AlterDatabaseSetStmt)) {
    return castNode(AlterDatabaseSetStmt, statement)->setstmt;
  }
  return nullptr;
}

bool is_ours(const char* name) {
  return pg_strncasecmp(name, core::kSettingPrefix.data(), core::kSettingPrefix.size()) == 0;
}

void check_assignment(Node* statement, const VariableSetStmt& assignment) {
  if (assignment.kind != VAR_SET_VALUE || !is_ours(assignment.name)) return;
  // Version 14 would store a misspelt name without a word.
  const config_generic* guc = compat::find_guc(assignment.name);
  if (guc == nullptr || (guc->flags & GUC_CUSTOM_PLACEHOLDER) != 0) {
    ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
                    errmsg("unrecognized configuration parameter \"%s\"", assignment.name)));
  }
  const std::optional<Setting> setting = core::find_setting(assignment.name);
  if (!setting) return;
  // Units are the only values in which PostgreSQL minds letter case.
  for (char* c = compat::string_constant(static_cast<Node*>(linitial(assignment.args)));
       c != nullptr && *c != '\0'; ++c) {
    *c = static_cast<char>(pg_ascii_tolower(*c));
  }
  const bool names_role =
      IsA(statement, AlterRoleSetStmt) && castNode(AlterRoleSetStmt, statement)->role != nullptr;
  if (setting == Setting::ReservedSlots && !names_role) {
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("slots can only be reserved for a role"),
                    errhint("Use ALTER ROLE name [IN DATABASE name] SET.")));
  }
}

int total_reserved() {
  const Catalog& catalog = load_catalog();
  return guarded([&] { return core::total_reserved(catalog); });
}

void prepare_quota_checks(const AlterRoleSetStmt& statement, Setting setting) {
  if (statement.role == nullptr) return;
  pending.quota = {
      get_rolespec_oid(statement.role, false),
      statement.database != nullptr ? get_database_oid(statement.database, false) : core::kAny};
  pending.reserves = setting == Setting::ReservedSlots;
  if (pending.reserves) pending.reserved_before = total_reserved();
}

void prepare_checks(Node* statement) {
  if (!changes_policy(nodeTag(statement))) return;
  pending = {};
  if (IsBinaryUpgrade || IsA(statement, CreateRoleStmt)) return;
  const VariableSetStmt* assignment = assignment_in(statement);
  if (assignment != nullptr && assignment->name != nullptr) {
    check_assignment(statement, *assignment);
    const std::optional<Setting> setting = core::find_setting(assignment->name);
    if ((setting == Setting::ReservedSlots || setting == Setting::MaxSlots) &&
        IsA(statement, AlterRoleSetStmt) && assignment->kind == VAR_SET_VALUE) {
      prepare_quota_checks(*castNode(AlterRoleSetStmt, statement), *setting);
    }
    // Our own settings have their own privileges.
    if (!setting || is_ours(assignment->name)) return;
  }
  // Whoever may turn enforcement off may change anything.
  if (compat::role_may_set(GetUserId(), core::info_of(Setting::Baseline).name)) return;
  const Catalog& before = load_catalog();
  if (before.server.enabled && core::has_binding_settings(before)) pending.before = &before;
}

void check_loosening(NodeTag statement) {
  const Catalog& before = *pending.before;
  const bool alters_settings =
      statement == T_AlterRoleSetStmt || statement == T_AlterDatabaseSetStmt;
  if (!alters_settings) {
    // Managing other roles' memberships is a role administrator's job.
    const Catalog& own = load_memberships(me.scope.role);
    if (guarded([&] { return own.groups_of(me.scope.role) == before.groups_of(me.scope.role); })) {
      return;
    }
  }
  take_turn(Turn::Loosening);
  const Catalog& after = load_catalog();
  const std::optional<core::Loosening> found = guarded([&] {
    return alters_settings ? core::find_loosening(before, after)
                           : core::find_loosening(before, after, me.scope.role);
  });
  if (!found) return;
  ereport(
      ERROR,
      (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
       errmsg("permission denied to loosen or override a limit that pool_manager enforces"),
       errdetail("Role \"%s\" has %s = %s.", before.role_name(found->role).c_str(),
                 core::rule_name(found->setting),
                 make_text([&] { return core::format_value(found->setting, found->limit); })),
       errhint("Only a superuser or a role granted SET on pool_manager.baseline can do this.")));
}

void check_total_reserved() {
  take_turn(Turn::Reservations);
  const int total = total_reserved();
  if (total <= ordinary_slots() || total <= pending.reserved_before) return;
  ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                  errmsg("reserved slots would exceed the server's connection slots"),
                  errdetail("Reservations would total %d, but ordinary roles have %d of "
                            "max_connections = %d.",
                            total, ordinary_slots(), MaxConnections),
                  errhint("Reserve fewer slots, or raise max_connections.")));
}

void check_quota(core::Scope scope) {
  const Catalog& catalog = load_catalog_for(scope);
  const core::Settings* settings = catalog.settings_of(scope);
  if (settings == nullptr) return;
  const int reserved = settings->get(Setting::ReservedSlots).value_or(0);
  const int cap = settings->get(Setting::MaxSlots).value_or(0);
  if (cap == 0 || reserved <= cap) return;
  ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                  errmsg("reserved_slots would exceed max_slots"),
                  errdetail("Role \"%s\" would have %d slots reserved but could use only %d.",
                            catalog.role_name(scope.role).c_str(), reserved, cap)));
}

void run_checks(NodeTag statement) {
  if (!changes_policy(statement)) return;
  CommandCounterIncrement();
  if (pending.before != nullptr) check_loosening(statement);
  if (pending.reserves) check_total_reserved();
  if (pending.quota) check_quota(*pending.quota);
}

}  // namespace

void install_ddl_checks() {
  before_utility.add(prepare_checks);
  after_utility.add(run_checks);
}

}  // namespace pool_manager
