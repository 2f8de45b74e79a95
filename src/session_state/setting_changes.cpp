#include "session_state/setting_changes.h"

#include "platform/compat_guc.h"
#include "session_state/carriers.h"
#include "session_state/guc_values.h"
#include "session_state/judge.h"
#include "session_state/readiness.h"

extern "C" {
#include "tcop/tcopprot.h"
}

namespace pool_manager::session_state {
namespace {

using core::Feature;

struct Transaction {
  bool unsettled = false;
  // From then on any function may change a setting unseen, as PL/pgSQL reuses its expressions.
  bool calls_setter = false;
  const char* changed = nullptr;  // a setting that may have taken the session past the limit
  bool oversized = false;         // counted already
  Feature latest = Feature::Set;
  List* judged = NIL;  // settings, each judged once a transaction
};
Transaction transaction;

bool is_set_by_drivers(const config_generic& guc, const LastingValue& lasting) {
  // Every value above 0 means the same as the default.
  if (strcmp(guc.name, "extra_float_digits") == 0) return lasting.value.intval > 0;
  // asyncpg turns it off while it looks up types, and then back.
  return strcmp(guc.name, "jit") == 0 && debug_query_string != nullptr &&
         strstr(debug_query_string, "set_config('jit'") != nullptr;
}

// A SECURITY DEFINER function can make a setting that restoring, with the client's rights, cannot.
bool is_privileged(const config_generic& guc) {
  return is_secret(guc) ||
         (guc.context == PGC_SUSET && !compat::role_may_set(GetAuthenticatedUserId(), guc.name) &&
          !compat::role_may_set(GetOuterUserId(), guc.name));
}

// Where settings follow their client, one that cannot is an error whatever the role's setting.
void refuse_to_carry(Feature feature, const char* name) {
  count_use(feature, name);
  if (!settings_follow()) return;
  const bool oversized = feature == Feature::OversizedSettings;
  ereport(
      ERROR,
      (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg_internal("%s", rejection_message(feature)),
       oversized ? errdetail("With \"%s\", the session's settings exceed the limit of %zu bytes.",
                             name, core::CarriedSettings::kCapacity)
                 : errdetail("The client could not set \"%s\" on its next connection.", name),
       errhint("%s", core::info_of(feature).replacement)));
}

void judge(const config_generic& guc, const LastingValue& lasting) {
  void* key = const_cast<config_generic*>(&guc);
  if (list_member_ptr(transaction.judged, key)) return;
  if (is_privileged(guc)) refuse_to_carry(Feature::PrivilegedSetting, guc.name);
  if (settings_follow() || is_set_by_drivers(guc, lasting)) return;
  const bool identity = is_identity(guc.name);
  // SET ROLE NONE changes nothing, unless the role starts its sessions as another.
  if (identity && strcmp(lasting.value.stringval, "none") == 0 &&
      strcmp(GetConfigOptionResetString(guc.name), "none") == 0) {
    return;
  }
  report_use(identity ? Feature::SetRole : transaction.latest, guc.name);
  MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
  transaction.judged = lappend(transaction.judged, key);
  MemoryContextSwitchTo(outer);
}

void check_size(const char* name) {
  core::CarriedSettings settings;
  if (transaction.oversized || collect_settings(settings)) return;
  refuse_to_carry(Feature::OversizedSettings, name);
  transaction.oversized = true;
}

void settle(const config_generic& guc) {
  const LastingValue lasting = lasting_value(guc);
  if (!lasting.assigned || !needs_carrying(guc)) return;
  if (lasting.from_session) judge(guc, lasting);
  if (!has_changed(guc, lasting)) return;
  carriers.outdated = true;
  if (lasting.from_session && !is_secret(guc)) transaction.changed = guc.name;
}

}  // namespace

void note_setting_statement(const Node* statement, bool top_level) {
  if (IsA(statement, DiscardStmt)) carriers.outdated = true;
  if (!IsA(statement, VariableSetStmt)) return;
  const auto* set = castNode(VariableSetStmt, statement);
  if (set->is_local) return;
  if (set->kind == VAR_SET_DEFAULT || set->kind == VAR_RESET || set->kind == VAR_RESET_ALL) {
    carriers.outdated = true;
    return;
  }
  transaction.latest = Feature::Set;
  // Some statements change several settings.
  const config_generic* only =
      top_level && set->kind == VAR_SET_VALUE ? compat::guess_guc(set->name) : nullptr;
  if (only != nullptr && !is_identity(only->name)) return settle(*only);
  // A later SET LOCAL ... TO DEFAULT can hide it from the search at the statement's end.
  if (set->kind == VAR_SET_VALUE) carriers.outdated = true;
  transaction.unsettled = true;
}

void note_set_config() {
  transaction.unsettled = transaction.calls_setter = true;
  transaction.latest = Feature::SetConfig;
}

void note_user_function(bool may_change_settings) {
  if (transaction.calls_setter) transaction.unsettled = true;
  if (may_change_settings) transaction.calls_setter = true;
}

void suspect_all_settings() {
  if (!transaction.calls_setter) return;
  transaction.unsettled = true;
  // A function can also reset a setting, which then is not visited.
  if (!compat::kVisitsDefaultGucs) carriers.outdated = true;
}

void settle_settings() {
  if (transaction.unsettled) {
    compat::visit_gucs([](const config_generic& guc) {
      if (guc.stack != nullptr) settle(guc);
    });
    transaction.unsettled = false;
  }
  if (transaction.changed != nullptr) check_size(std::exchange(transaction.changed, nullptr));
}

void forget_setting_changes() { transaction = {}; }

}  // namespace pool_manager::session_state
