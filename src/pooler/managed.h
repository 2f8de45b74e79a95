// What other features may know about the PgBouncer that this server runs.
#pragma once

#include "platform/postgres.h"

#include "console/client.h"
#include "core/policy/setting.h"
#include "core/text.h"

namespace pool_manager {

void install_pooler();

// One console for each running process, named "managed", or "managed 1", "managed 2", ... if there
// are several. Empty while pooler_port is 0 or nothing runs. In the current memory context.
std::span<Console> managed_consoles();

struct PoolerProblem {
  bool critical = false;  // clients cannot get in; otherwise a warning
  core::FixedText<32> code;
  core::FixedText<160> subject;
  core::FixedText<512> detail;
  core::FixedText<512> fix;  // SQL
};

// What keeps the pooler from doing as it was told, a hung process included. In the current memory
// context.
std::span<PoolerProblem> managed_pooler_problems();

// The next three describe this backend's own connection. They are settled by the end of
// authentication, from a secret in the startup packet that only the pooler has.
bool is_managed_pooler_connection();
// The mode that the pooler really applies; Off on other connections. When it changes, the pooler
// replaces the connection.
core::PoolMode managed_pool_mode();
// Whether this PgBouncer (1.20 or later) restores the settings given to track_in_pooler.
bool managed_pooler_carries_settings();

// Adds a GUC_REPORT setting to track_extra_parameters. Call it at load time; `name` must last.
void track_in_pooler(const char* name);

}  // namespace pool_manager
