#include "pooler/rights.h"

#include <cmath>

#include "core/sizing/recommend.h"
#include "platform/catalog_scan.h"
#include "platform/guard.h"
#include "sizing/cores.h"
#include "slots/budget.h"

extern "C" {
#include "catalog/pg_auth_members.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "utils/acl.h"
}

namespace pool_manager {
namespace {

using core::pooler::Rights;

// The toast table of pg_database. Its OID is fixed, but has no name in the headers.
constexpr Oid kDatabaseToastTable = 4177;

struct Privileges {
  Oid owner;
  const Acl* list;
};
using PrivilegesByDatabase = std::map<Oid, Privileges>;

const Acl* privileges_in(HeapTuple row, TupleDesc columns, Snapshot snapshot) {
  bool is_default = false;
  const Datum stored = heap_getattr(row, Anum_pg_database_datacl, columns, &is_default);
  if (is_default) return acldefault(OBJECT_DATABASE, form_of<FormData_pg_database>(row).datdba);
  varlena* value = fetch_shared_value(reinterpret_cast<varlena*>(DatumGetPointer(stored)),
                                      kDatabaseToastTable, snapshot);
  return DatumGetAclPCopy(PointerGetDatum(value));
}

void scan_rights(Rights& rights, PrivilegesByDatabase& privileges) {
  Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(DatabaseRelationId));
  scan_catalog(DatabaseRelationId, snapshot, [&](HeapTuple row, TupleDesc columns) {
    const auto& database = form_of<FormData_pg_database>(row);
    const Acl* list = privileges_in(row, columns, snapshot);
    guarded([&] {
      privileges[database.oid] = {database.datdba, list};
      if (database.datconnlimit >= 0) {
        rights.connection_limits[{core::kAny, database.oid}] = database.datconnlimit;
      }
    });
  });
  scan_catalog(AuthIdRelationId, snapshot, [&](HeapTuple row, TupleDesc /*columns*/) {
    const auto& role = form_of<FormData_pg_authid>(row);
    if (role.rolconnlimit < 0) return;
    guarded([&] { rights.connection_limits[{role.oid, core::kAny}] = role.rolconnlimit; });
  });
  scan_catalog(AuthMemRelationId, snapshot, [&](HeapTuple row, TupleDesc /*columns*/) {
    const auto& grant = form_of<FormData_pg_auth_members>(row);
    guarded([&] { rights.memberships.direct_groups[grant.member].push_back(grant.roleid); });
  });
  UnregisterSnapshot(snapshot);
}

bool may_connect(core::Scope scope, const PrivilegesByDatabase& privileges) {
  const auto found = privileges.find(scope.database);
  return found != privileges.end() && aclmask(found->second.list, scope.role, found->second.owner,
                                              ACL_CONNECT, ACLMASK_ANY) != 0;
}

}  // namespace

core::pooler::Roster& load_roster(const core::Catalog& catalog, const std::set<core::Scope>& also) {
  auto& rights = make_owned<Rights>();
  auto& privileges = make_owned<PrivilegesByDatabase>();
  scan_rights(rights, privileges);
  auto& scopes = make_owned([&] { return core::pooler::scopes_to_pool(catalog, also); });
  const auto lacks_connect = [&](core::Scope scope) {
    CHECK_FOR_INTERRUPTS();
    return !catalog.is_superuser(scope.role) && !may_connect(scope, privileges);
  };
  std::erase_if(scopes, lacks_connect);

  return make_owned([&] {
    core::ServerCapacity server;
    server.max_connections = MaxConnections;
    return build_roster(catalog, scopes, rights, {core::pool_budget(server), ordinary_slots()});
  });
}

int starting_pool_size() {
  return guarded([] { return hardware().rule_of_thumb(); });
}

}  // namespace pool_manager
