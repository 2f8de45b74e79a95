// Functions that SQL can call.
#pragma once

#include "platform/postgres.h"

namespace pool_manager {

// Set once the library has been loaded through shared_preload_libraries.
inline bool preloaded = false;

void require_preload();

// Whether the current user has pg_read_all_stats, which pg_monitor includes.
bool may_read_all_stats();

// Whether the current user may see the query text and address of this role's sessions.
bool may_inspect(Oid role);

// Raises an error that names the argument if it is NULL.
void require_argument(FunctionCallInfo fcinfo, int index, const char* name);

// The role that a `name` argument gives: as spelled, or else in lower case, as SQL would fold it.
Oid role_argument(FunctionCallInfo fcinfo, int index);

}  // namespace pool_manager

// Defines the C symbol pool_manager_<name>. Follow it with the body, which has `fcinfo`.
#define SQL_FUNCTION(name)                                        \
  static Datum name##_body(FunctionCallInfo fcinfo);              \
  extern "C" {                                                    \
  PGDLLEXPORT Datum pool_manager_##name(FunctionCallInfo fcinfo); \
  PG_FUNCTION_INFO_V1(pool_manager_##name);                       \
  Datum pool_manager_##name(FunctionCallInfo fcinfo) {            \
    pool_manager::require_preload();                              \
    return name##_body(fcinfo);                                   \
  }                                                               \
  }                                                               \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
