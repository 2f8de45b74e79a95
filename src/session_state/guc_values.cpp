#include "session_state/guc_values.h"

#include "platform/compat_guc.h"
#include "pooler/managed.h"
#include "sessions/registry.h"

extern "C" {
#include "common/shortest_dec.h"
#include "utils/builtins.h"
}

namespace pool_manager::session_state {
namespace {

template <class Typed>
auto variable_of(const config_generic& guc) {
  return *reinterpret_cast<const Typed&>(guc).variable;
}

config_var_val current_value(const config_generic& guc) {
  config_var_val value{};
  switch (guc.vartype) {
    case PGC_BOOL:
      value.boolval = variable_of<config_bool>(guc);
      break;
    case PGC_INT:
      value.intval = variable_of<config_int>(guc);
      break;
    case PGC_REAL:
      value.realval = variable_of<config_real>(guc);
      break;
    case PGC_STRING:
      value.stringval = variable_of<config_string>(guc);
      break;
    case PGC_ENUM:
      value.enumval = variable_of<config_enum>(guc);
      break;
  }
  return value;
}

using NumberText = std::array<char, 32>;

// Text that SET takes back exactly. SHOW rounds real numbers, and shows some values in other ways.
const char* exact_text(const config_generic& guc, config_var_val value, NumberText& number) {
  switch (guc.vartype) {
    case PGC_BOOL:
      return value.boolval ? "on" : "off";
    case PGC_INT:
      pg_ltoa(value.intval, number.data());
      return number.data();
    case PGC_REAL:
      double_to_shortest_decimal_buf(value.realval, number.data());
      return number.data();
    case PGC_STRING:
      return value.stringval != nullptr ? value.stringval : "";
    case PGC_ENUM:
      return config_enum_lookup_by_value(
          reinterpret_cast<config_enum*>(const_cast<config_generic*>(&guc)), value.enumval);
  }
  return "";
}

bool starts_with(const char* text, std::string_view prefix) {
  return strncmp(text, prefix.data(), prefix.size()) == 0;
}

// Whether PgBouncer keeps this setting for each client without help.
bool pooler_tracks(const char* name) {
  for (const char* tracked : {"application_name", "client_encoding", "DateStyle",
                              "standard_conforming_strings", "TimeZone"}) {
    if (pg_strcasecmp(name, tracked) == 0) return true;
  }
  // By default from 1.20. Carrying it too would undo a value from a client's startup packet.
  return pg_strcasecmp(name, "IntervalStyle") == 0 &&
         (managed_pooler_carries_settings() || !is_managed_pooler_connection());
}

}  // namespace

bool needs_carrying(const config_generic& guc) {
  if (guc.context != PGC_USERSET && guc.context != PGC_SUSET) return false;
  if ((guc.flags & GUC_REPORT) != 0 && pooler_tracks(guc.name)) return false;
  // Those that RESET ALL leaves alone include the modes of one transaction, and the carriers.
  return (guc.flags & GUC_NO_RESET_ALL) == 0 ||
         !(starts_with(guc.name, "transaction_") || starts_with(guc.name, core::kSettingPrefix) ||
           strcmp(guc.name, "seed") == 0);
}

// Unwinds SET LOCAL and functions' SET clauses as a commit would.
LastingValue lasting_value(const config_generic& guc) {
  LastingValue lasting{current_value(guc), guc.source == PGC_S_SESSION, false};
  for (const GucStack* level = guc.stack; level != nullptr; level = level->prev) {
    if (level->state == GUC_SET) return {lasting.value, lasting.from_session, true};
    if (level->state == GUC_SET_LOCAL) return {level->masked.val, true, true};
    lasting = {level->prior.val, level->source == PGC_S_SESSION, false};
  }
  return lasting;
}

bool has_changed(const config_generic& guc, const LastingValue& lasting) {
  const GucStack* first = guc.stack;
  while (first->prev != nullptr) first = first->prev;
  NumberText before;
  NumberText after;
  return lasting.from_session != (first->source == PGC_S_SESSION) ||
         strcmp(exact_text(guc, first->prior.val, before), exact_text(guc, lasting.value, after)) !=
             0;
}

bool is_secret(const config_generic& guc) {
  return (guc.flags & GUC_SUPERUSER_ONLY) != 0 && !me.policy.superuser;
}

bool collect_settings(core::CarriedSettings& settings) {
  bool complete = true;
  compat::visit_gucs([&](const config_generic& guc) {
    if ((guc.source != PGC_S_SESSION && guc.stack == nullptr) || !needs_carrying(guc)) return;
    const LastingValue lasting = lasting_value(guc);
    NumberText number;
    if (!lasting.from_session) return;
    if (is_secret(guc) || !settings.add(guc.name, exact_text(guc, lasting.value, number))) {
      complete = false;
    }
  });
  return complete;
}

}  // namespace pool_manager::session_state
