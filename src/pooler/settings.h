// The pool_manager.pooler_* settings.
#pragma once

#include "platform/postgres.h"

#include "pooler/system/supervisor.h"

namespace pool_manager {

inline int pooler_port = 0;

void define_pooler_settings();

// A setting of the server itself.
const char* server_setting(const char* name);
bool server_has_tls();

// In the current memory context.
PoolerConfig& read_pooler_config(const char* token);

}  // namespace pool_manager
