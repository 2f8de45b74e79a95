// What happens when a session uses state that transaction pooling breaks.
#pragma once

#include "platform/postgres.h"

#include "core/session_state/feature.h"

namespace pool_manager::session_state {

// Whether pool_manager.session_state comes to `reject` on this connection.
bool rejects();

// Warns or rejects, if the role's setting says so. `subject` names the setting, table and so on.
// A rejected use is counted.
void object_to(core::Feature feature, const char* subject);

// Objects, and counts the use for pooling_readiness.
void report_use(core::Feature feature, const char* subject);

// The primary message of a rejection.
const char* rejection_message(core::Feature feature);

}  // namespace pool_manager::session_state
