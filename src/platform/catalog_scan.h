// Reading system catalogs, from a backend or from a worker that has no database.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "nodes/pg_list.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace pool_manager {

// Calls visit(HeapTuple, TupleDesc) for each row. Needs a transaction. Without a database, only
// pg_authid, pg_auth_members and pg_database can be opened, and toasted values cannot be read.
template <class Visit>
void scan_catalog(Oid catalog, Snapshot snapshot, Visit visit) {
  Relation relation = table_open(catalog, AccessShareLock);
  SysScanDesc scan = systable_beginscan(relation, InvalidOid, false, snapshot, 0, nullptr);
  while (HeapTuple tuple = systable_getnext(scan)) visit(tuple, RelationGetDescr(relation));
  systable_endscan(scan);
  table_close(relation, AccessShareLock);
}

// The fixed part of a catalog row.
template <class Form>
const Form& form_of(HeapTuple tuple) {
  return *reinterpret_cast<const Form*>(GETSTRUCT(tuple));
}

// Copies of the visible tuples of any shared catalog, read page by page. For processes without a
// database, which cannot build a relation descriptor.
List* read_shared_heap(Oid catalog, Snapshot snapshot);

// A value of such a tuple, with its chunks fetched from `toast_table` if it is stored there.
varlena* fetch_shared_value(varlena* value, Oid toast_table, Snapshot snapshot);

}  // namespace pool_manager
