#include "platform/sql_function.h"

extern "C" {
#include "catalog/pg_authid_d.h"
#include "parser/scansup.h"
#include "utils/acl.h"
}

namespace pool_manager {

void require_preload() {
  if (preloaded) return;
  ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                  errmsg("pool_manager must be loaded via shared_preload_libraries"),
                  errhint("Add pool_manager to shared_preload_libraries in postgresql.conf and "
                          "restart the server.")));
}

bool may_read_all_stats() { return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS); }

bool may_inspect(Oid role) { return may_read_all_stats() || has_privs_of_role(GetUserId(), role); }

void require_argument(FunctionCallInfo fcinfo, int index, const char* name) {
  if (!PG_ARGISNULL(index)) return;
  ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name)));
}

Oid role_argument(FunctionCallInfo fcinfo, int index) {
  require_argument(fcinfo, index, "role");
  const char* name = NameStr(*PG_GETARG_NAME(index));
  Oid role = get_role_oid(name, true);
  if (!OidIsValid(role)) {
    role =
        get_role_oid(downcase_identifier(name, static_cast<int>(strlen(name)), false, false), true);
  }
  return OidIsValid(role) ? role : get_role_oid(name, false);
}

SQL_FUNCTION(require_preload) { PG_RETURN_VOID(); }

SQL_FUNCTION(role_named) { PG_RETURN_OID(role_argument(fcinfo, 0)); }

}  // namespace pool_manager
