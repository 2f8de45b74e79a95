#include "session_state/carriers.h"

#include "platform/compat_guc.h"
#include "pooler/managed.h"
#include "session_state/guc_values.h"
#include "session_state/restore.h"
#include "sessions/registry.h"

namespace pool_manager::session_state {
namespace {

constexpr std::string_view kCarrierPrefix = "pool_manager.carried_";
constexpr int kHidden = GUC_NO_RESET_ALL | GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE;

std::array<const char*, core::kPieceCount> names;
std::array<char*, core::kPieceCount> values;
// What the settings in force were made from, or were reported as.
core::Pieces in_force;
core::FixedText<256> loss;
bool declared_to_follow = false;

core::Pieces read_carriers() {
  core::Pieces pieces;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (values[i][0] != '\0') pieces[i] = values[i];
  }
  return pieces;
}

bool check_carrier(char** value, void** /*extra*/, GucSource source) {
  // From inside a function, they would be applied with someone else's privileges.
  const bool allowed = source != PGC_S_SESSION || carriers.settable || me.activity == nullptr;
  if (allowed && (**value == '\0' || (source == PGC_S_SESSION && core::is_valid_piece(*value))))
    return true;
  GUC_check_errdetail("Only a pooler sets this, to a value that the server reported.");
  return false;
}

// It lifts the rejection of SET, so a pooler's clients must not be able to turn it on.
bool check_declaration(bool* /*value*/, void** /*extra*/, GucSource source) {
  if (source != PGC_S_SESSION || me.activity == nullptr ||
      me.activity->read_counters()[core::Counter::Transactions] == 0) {
    return true;
  }
  GUC_check_errdetail("It can be set only in a connection's first transaction.");
  GUC_check_errhint("Put it in PgBouncer's connect_query.");
  return false;
}

const char* name_set_by(const Node* statement) {
  const char* name =
      IsA(statement, VariableSetStmt) ? castNode(VariableSetStmt, statement)->name : nullptr;
  return name != nullptr ? name : "";
}

core::Pieces encode_session() {
  core::CarriedSettings settings;
  if (collect_settings(settings)) return settings.encode();
  if (core::is_stranded(in_force)) return in_force;
  return core::stranded_pieces(static_cast<uint64_t>(GetCurrentTimestamp()) ^
                               static_cast<uint64_t>(MyProcPid) << 40);
}

// The reason if it fails, or else null.
const char* restore(const core::Pieces& pieces) {
  core::CarriedSettings settings;
  if (core::is_stranded(pieces)) {
    return psprintf(
        "They took more than %zu bytes, or included one that only a superuser may read.",
        core::CarriedSettings::kCapacity);
  }
  if (!settings.decode(pieces)) {
    return psprintf(
        "They arrived damaged. PgBouncer's track_extra_parameters must list all of %s to %s.",
        names.front(), names.back());
  }
  const char* refused = replace_settings(settings);
  if (refused == nullptr) return nullptr;
  return psprintf("The role may not set \"%s\", or the value is no longer valid.", refused);
}

}  // namespace

void install_carriers() {
  compat::prepare_guc_visits();
  for (size_t i = 0; i < names.size(); ++i) {
    names[i] =
        MemoryContextStrdup(TopMemoryContext, psprintf("%s%zu", kCarrierPrefix.data(), i + 1));
    DefineCustomStringVariable(
        names[i], "Part of the session's settings, for PgBouncer to carry.", nullptr, &values[i],
        "", PGC_USERSET, kHidden | GUC_REPORT | GUC_DISALLOW_IN_FILE, check_carrier,
        [](const char* /*value*/, void* /*extra*/) { carriers.assigned = true; }, nullptr);
    track_in_pooler(names[i]);
  }
  DefineCustomBoolVariable("pool_manager.settings_follow",
                           "Declares that the client is a PgBouncer that carries settings.",
                           nullptr, &declared_to_follow, false, PGC_USERSET, GUC_NO_RESET_ALL,
                           check_declaration, nullptr, nullptr);
  carriers = {};
}

bool shares_managed_connection() { return managed_pool_mode() >= core::PoolMode::Transaction; }

bool settings_follow() {
  if (!is_managed_pooler_connection()) return declared_to_follow;
  return managed_pooler_carries_settings() && shares_managed_connection();
}

bool sets_carrier(const Node* statement) {
  const char* name = name_set_by(statement);
  return strncmp(name, kCarrierPrefix.data(), kCarrierPrefix.size()) == 0;
}

bool sets_pooler_parameter(const Node* statement) {
  // A pooler may be told to track any reported setting.
  const char* name = name_set_by(statement);
  return *name != '\0' && (GetConfigOptionFlags(name, true) & GUC_REPORT) != 0;
}

// An error here would reach the client as PgBouncer's "invalid server parameter", so a failure is
// kept for the client's own first statement.
void restore_carried_settings_now() {
  carriers.assigned = false;
  carriers.outdated = true;
  const core::Pieces wanted = read_carriers();
  if (wanted == in_force) return;
  in_force = wanted;
  // Stays so if restoring raises an error after all.
  carriers.lost = true;
  loss = "Restoring them raised an error.";
  const char* reason = restore(wanted);
  carriers.lost = reason != nullptr;
  if (carriers.lost) loss = reason;
}

void report_carried_settings_now() {
  carriers.outdated = false;
  if (carriers.lost) return;
  in_force = encode_session();
  carriers.settable = true;
  for (size_t i = 0; i < names.size(); ++i) {
    if (strcmp(values[i], in_force[i].c_str()) == 0) continue;
    // Going on without having told the pooler would hand these settings to the next client.
    set_config_option(names[i], in_force[i].c_str(), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SET,
                      true, FATAL, false);
  }
  carriers.settable = false;
  if (std::exchange(carriers.assigned, false)) ReportChangedGUCOptions();
}

// After a mere error, the client would go on as if it still had its role and its settings.
void end_lost_session() {
  carriers.lost = false;  // cleaning up at exit may run the hooks again
  ereport(FATAL, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                  errmsg("could not restore the session's settings on this pooled connection"),
                  errdetail_internal("%s", loss.c_str()),
                  errhint("Reconnect. Settings made with SET LOCAL need no restoring.")));
  pg_unreachable();
}

}  // namespace pool_manager::session_state
