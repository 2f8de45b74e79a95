#include "policy/load.h"

#include "platform/catalog_scan.h"
#include "platform/compat.h"
#include "platform/guard.h"
#include "policy/generation.h"
#include "policy/role_settings.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_db_role_setting.h"
#include "catalog/pg_type_d.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
}

namespace pool_manager {
namespace {

using core::Catalog;
using core::kAny;
using core::Scope;

// The toast table of pg_db_role_setting. Its OID is fixed, but has a name only from version 15.
constexpr Oid kSettingsToastTable = 2966;

struct SettingsRow {
  Oid database;
  Oid role;
  varlena config;
};

void add_role(Catalog& catalog, HeapTuple tuple) {
  const auto& role = form_of<FormData_pg_authid>(tuple);
  guarded([&] {
    catalog.roles[role.oid] = {NameStr(role.rolname), role.rolsuper, role.rolcanlogin,
                               role.rolconnlimit};
  });
}

void add_membership(Catalog& catalog, HeapTuple tuple) {
  const auto& grant = form_of<FormData_pg_auth_members>(tuple);
  if (!compat::confers_membership(grant)) return;
  guarded([&] { catalog.direct_groups[grant.member].push_back(grant.roleid); });
}

void add_database(Catalog& catalog, HeapTuple tuple) {
  const auto& database = form_of<FormData_pg_database>(tuple);
  const bool usable = database.datallowconn && database.datconnlimit != DATCONNLIMIT_INVALID_DB;
  guarded([&] { catalog.databases[database.oid] = {NameStr(database.datname), usable}; });
}

void add_settings(Catalog& catalog, HeapTuple tuple, Snapshot snapshot) {
  if (HeapTupleHasNulls(tuple)) return;
  const auto& row = form_of<SettingsRow>(tuple);
  auto* config = const_cast<varlena*>(&row.config);
  if (!OidIsValid(MyDatabaseId)) config = fetch_shared_value(config, kSettingsToastTable, snapshot);

  Datum* entries = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(PointerGetDatum(config)), TEXTOID, -1, false, TYPALIGN_INT,
                    &entries, nullptr, &count);
  for (const Datum entry : std::span<Datum>(entries, count)) {
    char* name = TextDatumGetCString(entry);
    char* separator = strchr(name, '=');
    if (separator == nullptr) continue;
    *separator = '\0';
    const std::optional<core::Setting> setting = core::find_setting(name);
    const std::optional<int> value =
        setting ? parse_setting(*setting, separator + 1) : std::nullopt;
    if (value) guarded([&] { catalog.settings[{row.role, row.database}].set(*setting, *value); });
    pfree(name);
  }
}

void add_all_settings(Catalog& catalog, Snapshot snapshot) {
  if (OidIsValid(MyDatabaseId)) {
    scan_catalog(DbRoleSettingRelationId, snapshot,
                 [&](HeapTuple tuple, TupleDesc) { add_settings(catalog, tuple, snapshot); });
    return;
  }
  List* tuples = read_shared_heap(DbRoleSettingRelationId, snapshot);
  for (int i = 0; i < list_length(tuples); ++i) {
    add_settings(catalog, static_cast<HeapTuple>(list_nth(tuples, i)), snapshot);
  }
}

void add_settings_of(Catalog& catalog, Relation relation, Scope scope, Snapshot snapshot) {
  std::array<ScanKeyData, 2> keys{};
  ScanKeyInit(&keys.front(), Anum_pg_db_role_setting_setdatabase, BTEqualStrategyNumber, F_OIDEQ,
              ObjectIdGetDatum(scope.database));
  ScanKeyInit(&keys.back(), Anum_pg_db_role_setting_setrole, BTEqualStrategyNumber, F_OIDEQ,
              ObjectIdGetDatum(scope.role));
  SysScanDesc scan = systable_beginscan(relation, DbRoleSettingDatidRolidIndexId, true, snapshot,
                                        keys.size(), keys.data());
  if (HeapTuple tuple = systable_getnext(scan)) add_settings(catalog, tuple, snapshot);
  systable_endscan(scan);
}

// Returns the role and every group above it.
List* add_role_and_groups(Catalog& catalog, Oid role) {
  if (HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(role))) {
    add_role(catalog, tuple);
    ReleaseSysCache(tuple);
  }
  List* members = lappend_oid(NIL, role);
  for (int i = 0; i < list_length(members); ++i) {
    CatCList* grants =
        SearchSysCacheList1(AUTHMEMMEMROLE, ObjectIdGetDatum(list_nth_oid(members, i)));
    for (CatCTup* grant : std::span<CatCTup*>(grants->members, grants->n_members)) {
      add_membership(catalog, &grant->tuple);
      members =
          list_append_unique_oid(members, form_of<FormData_pg_auth_members>(&grant->tuple).roleid);
    }
    ReleaseSysCacheList(grants);
  }
  return members;
}

Snapshot register_fresh_snapshot() {
  InvalidateCatalogSnapshot();
  return RegisterSnapshot(GetCatalogSnapshot(DbRoleSettingRelationId));
}

}  // namespace

const Catalog& load_catalog() {
  auto& catalog = make_owned<Catalog>();
  catalog.server = server_defaults();
  Snapshot snapshot = register_fresh_snapshot();
  with_scratch_memory([&] {
    scan_catalog(AuthIdRelationId, snapshot,
                 [&](HeapTuple row, TupleDesc) { add_role(catalog, row); });
    scan_catalog(AuthMemRelationId, snapshot,
                 [&](HeapTuple row, TupleDesc) { add_membership(catalog, row); });
    scan_catalog(DatabaseRelationId, snapshot,
                 [&](HeapTuple row, TupleDesc) { add_database(catalog, row); });
    add_all_settings(catalog, snapshot);
  });
  UnregisterSnapshot(snapshot);
  return catalog;
}

const Catalog& load_catalog_for(Scope session) {
  auto& catalog = make_owned<Catalog>();
  catalog.server = server_defaults();
  Relation relation = table_open(DbRoleSettingRelationId, AccessShareLock);
  Snapshot snapshot = register_fresh_snapshot();
  List* holders = lappend_oid(add_role_and_groups(catalog, session.role), kAny);
  for (int i = 0; i < list_length(holders); ++i) {
    for (const Oid database : {session.database, kAny}) {
      add_settings_of(catalog, relation, {list_nth_oid(holders, i), database}, snapshot);
    }
  }
  UnregisterSnapshot(snapshot);
  table_close(relation, AccessShareLock);
  return catalog;
}

const Catalog& load_memberships(Oid role) {
  auto& catalog = make_owned<Catalog>();
  add_role_and_groups(catalog, role);
  return catalog;
}

bool try_lock_catalogs() {
  constexpr std::array<Oid, 5> kCatalogs{AuthIdRelationId, AuthMemRelationId, DatabaseRelationId,
                                         DbRoleSettingRelationId, kSettingsToastTable};
  return std::ranges::all_of(
      kCatalogs, [](Oid catalog) { return ConditionalLockRelationOid(catalog, AccessShareLock); });
}

}  // namespace pool_manager
