#pragma once

#include "core/session_state/carried.h"

namespace pool_manager::session_state {

// Replaces all session-level settings, as if the client had typed RESET and SET: the carriers come
// from outside, so they get its privileges and pass the same checks. Needs a transaction. Returns
// the name of a setting that was refused, or null.
const char* replace_settings(const core::CarriedSettings& settings);

}  // namespace pool_manager::session_state
