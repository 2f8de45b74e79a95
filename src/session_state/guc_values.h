// Reads which settings the session has made, as they will be once its transaction commits.
#pragma once

#include "platform/compat.h"

#include "core/session_state/carried.h"

namespace pool_manager::session_state {

inline constexpr const char* kRole = "role";
inline constexpr const char* kSessionUser = "session_authorization";

inline bool is_identity(const char* name) {
  return strcmp(name, kRole) == 0 || strcmp(name, kSessionUser) == 0;
}

// Whether a session-level value of this setting has to be carried.
bool needs_carrying(const config_generic& guc);

struct LastingValue {
  config_var_val value;
  bool from_session;  // otherwise it is a default of some kind
  bool assigned;      // by a session-level SET or RESET in this transaction
};
LastingValue lasting_value(const config_generic& guc);

// Whether the value is not the one that the transaction began with.
bool has_changed(const config_generic& guc, const LastingValue& lasting);

// Adds all of the session's settings. Fails if they are too large, or if one is a secret that the
// client may not read.
bool collect_settings(core::CarriedSettings& settings);

bool is_secret(const config_generic& guc);

}  // namespace pool_manager::session_state
