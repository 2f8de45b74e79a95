#include "session_state/restore.h"

#include "platform/compat_guc.h"
#include "session_state/guc_values.h"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace pool_manager::session_state {
namespace {

bool is_valid_text(const char* text) {
  return pg_verifymbstr(text, static_cast<int>(strlen(text)), true);
}

// A null value resets, which RESET ALL shows to need no privilege.
bool assign(const char* name, const char* value) {
  if (value != nullptr && !(is_valid_text(name) && is_valid_text(value))) return false;
  const GucContext context = value == nullptr || superuser() ? PGC_SUSET : PGC_USERSET;
  return set_config_option(name, value, context, PGC_S_SESSION, GUC_ACTION_SET, true, DEBUG1,
                           false) != 0;
}

const char* find_value(const core::CarriedSettings& settings, const char* wanted) {
  const char* found = nullptr;
  settings.for_each([&](const char* name, const char* value) {
    if (pg_strcasecmp(name, wanted) == 0) found = value;
  });
  return found;
}

// The previous client's role always goes, so that nothing is set with its privileges.
const char* reset_others(const core::CarriedSettings& settings) {
  List* names = NIL;
  compat::visit_gucs([&](const config_generic& guc) {
    if (guc.source != PGC_S_SESSION && guc.stack == nullptr) return;
    if (needs_carrying(guc) &&
        (is_identity(guc.name) || find_value(settings, guc.name) == nullptr)) {
      names = lappend(names, const_cast<char*>(guc.name));
    }
  });
  for (int i = 0; i < list_length(names); ++i) {
    const auto* name = static_cast<const char*>(list_nth(names, i));
    if (!assign(name, nullptr)) return name;
  }
  return nullptr;
}

}  // namespace

const char* replace_settings(const core::CarriedSettings& settings) {
  if (const char* refused = reset_others(settings)) return refused;

  // Most are set before the role changes, since the role that logged in usually may do more.
  List* postponed = NIL;
  settings.for_each([&](const char* name, const char* value) {
    if (!is_identity(name) && !assign(name, value)) postponed = lappend(postponed, pstrdup(name));
  });
  for (const char* name : {kSessionUser, kRole}) {
    const char* value = find_value(settings, name);
    if (value != nullptr && !assign(name, value)) return name;
  }
  for (int i = 0; i < list_length(postponed); ++i) {
    const auto* name = static_cast<const char*>(list_nth(postponed, i));
    if (!assign(name, find_value(settings, name))) return is_valid_text(name) ? name : "?";
  }
  return nullptr;
}

}  // namespace pool_manager::session_state
