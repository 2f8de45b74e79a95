// Finds session-level changes of settings. No hook reports them and looking at all settings is
// slow, so they are looked at only after a statement or function that may have made one.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "nodes/nodes.h"
}

namespace pool_manager::session_state {

// After any utility statement.
void note_setting_statement(const Node* statement, bool top_level);
// When a call is set up.
void note_set_config();
void note_user_function(bool may_change_settings);

// Before the commit, since triggers call functions unseen.
void suspect_all_settings();

// At the end of the client's statement: judges the changes, and has them carried.
void settle_settings();
void forget_setting_changes();

}  // namespace pool_manager::session_state
