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
#include "storage/lmgr.h"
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

// What the running statement has to be checked against. These statements run no other.
struct Pending {
  const Catalog* before = nullptr;
  bool loosening = false;
  bool slots = false;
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

void prepare_checks(Node* statement) {
  if (!changes_policy(nodeTag(statement))) return;
  pending = {};
  if (IsBinaryUpgrade) return;
  const VariableSetStmt* assignment = assignment_in(statement);
  const char* name = assignment != nullptr ? assignment->name : nullptr;
  if (name != nullptr) {
    check_assignment(statement, *assignment);
    const std::optional<Setting> setting = core::find_setting(name);
    if (!setting) return;
    pending.slots = setting == Setting::ReservedSlots || setting == Setting::MaxSlots;
  }
  // Whoever may turn enforcement off may change anything. Our own settings have their own
  // privileges.
  pending.loosening = !compat::may_set_parameter(core::info_of(Setting::Baseline).name) &&
                      (name == nullptr || !is_ours(name));
  if (pending.loosening || pending.slots) pending.before = &load_catalog();
}

std::optional<core::Loosening> find_loosening(NodeTag statement, const Catalog& after) {
  return guarded([&] {
    // Managing other roles' memberships is a role administrator's job.
    return statement == T_AlterRoleSetStmt || statement == T_AlterDatabaseSetStmt
               ? core::find_loosening(*pending.before, after)
               : core::find_loosening(*pending.before, after, me.scope.role);
  });
}

void check_loosening(NodeTag statement) {
  // Only a session that has limits itself, or alters a role or database that has, takes a turn.
  const bool has_policy = std::any_of(
      pending.before->settings.begin(), pending.before->settings.end(), [](const auto& row) {
        return row.second.get(Setting::Baseline) || row.second.get(Setting::MaxSlots) ||
               row.second.get(Setting::MaxActive);
      });
  if (has_policy || pending.before->server.settings.get(Setting::Baseline)) {
    take_turn(Turn::Loosening);
  }
  const std::optional<core::Loosening> found = find_loosening(statement, load_catalog());
  if (!found || !pending.before->server.enabled) return;
  ereport(
      ERROR,
      (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
       errmsg("permission denied to loosen a limit that pool_manager enforces"),
       errdetail("Role \"%s\" has %s = %s.", pending.before->role_name(found->role).c_str(),
                 core::rule_name(found->setting),
                 make_text([&] { return core::format_value(found->setting, found->limit); })),
       errhint("Only a superuser or a role granted SET on pool_manager.baseline can do this.")));
}

void check_slots() {
  take_turn(Turn::Reservations);
  const Catalog& after = load_catalog();
  const int total = guarded([&] { return core::total_reserved(after); });
  const int earlier = guarded([&] { return core::total_reserved(*pending.before); });
  if (total > ordinary_slots() && total > earlier) {
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("reserved slots would exceed the server's connection slots"),
                    errdetail("Reservations would total %d, but ordinary roles have %d of "
                              "max_connections = %d.",
                              total, ordinary_slots(), MaxConnections),
                    errhint("Reserve fewer slots, or raise max_connections.")));
  }
  const auto slots_of = [](const core::Settings* settings) {
    return settings == nullptr ? std::pair(0, 0)
                               : std::pair(settings->get(Setting::ReservedSlots).value_or(0),
                                           settings->get(Setting::MaxSlots).value_or(0));
  };
  for (const auto& row : after.settings) {
    const std::pair<int, int> slots = slots_of(&row.second);
    if (slots.second == 0 || slots.first <= slots.second) continue;
    if (slots == slots_of(pending.before->settings_of(row.first))) continue;
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("reserved_slots would exceed max_slots"),
                    errdetail("Role \"%s\" would have %d slots reserved but could use only %d.",
                              after.role_name(row.first.role).c_str(), slots.first, slots.second)));
  }
}

void run_checks(NodeTag statement) {
  if (!changes_policy(statement) || pending.before == nullptr) return;
  CommandCounterIncrement();
  if (pending.loosening) check_loosening(statement);
  if (pending.slots) check_slots();
  pending = {};
}

}  // namespace

void install_ddl_checks() {
  before_utility.add(prepare_checks);
  after_utility.add(run_checks);
}

}  // namespace pool_manager
