// The role settings as PostgreSQL parameters. They exist so that ALTER ROLE checks values and
// privileges; policy is read from the catalogs, never from a session's own values.
#pragma once

#include "platform/postgres.h"

#include "core/policy/catalog.h"

namespace pool_manager {

void define_role_settings();

// Nothing for text that is not a valid value.
std::optional<int> parse_setting(core::Setting setting, const char* text);

// This process's own values. They are postgresql.conf's in a process that serves no role.
core::ServerDefaults read_server_defaults();

}  // namespace pool_manager
