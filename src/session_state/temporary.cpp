#include "session_state/temporary.h"

#include "session_state/judge.h"
#include "session_state/readiness.h"

extern "C" {
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc_d.h"
#include "catalog/pg_type_d.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace pool_manager::session_state {
namespace {

// The addresses of what this transaction created since it first used the temporary schema.
List* created = NIL;
int settled = 0;

// Indexes, row types and a column's sequence go with their table.
bool stands_alone(const ObjectAddress& object) {
  if (object.classId == TypeRelationId) {
    const char kind = get_typtype(object.objectId);
    return kind == TYPTYPE_ENUM || kind == TYPTYPE_DOMAIN || kind == TYPTYPE_RANGE;
  }
  if (object.classId != RelationRelationId) return true;
  const char kind = get_rel_relkind(object.objectId);
  Oid table = InvalidOid;
  int32 column = 0;
  if (kind == RELKIND_SEQUENCE) {
    return !sequenceIsOwned(object.objectId, DEPENDENCY_AUTO, &table, &column) &&
           !sequenceIsOwned(object.objectId, DEPENDENCY_INTERNAL, &table, &column);
  }
  return kind != RELKIND_INDEX && kind != RELKIND_PARTITIONED_INDEX;
}

// Null unless the object still exists, and is temporary.
const char* lasting_name(const ObjectAddress& object) {
  const int cache = get_object_catcache_oid(object.classId);
  HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(object.objectId));
  if (!HeapTupleIsValid(row)) return nullptr;
  bool null = false;
  const Datum schema =
      SysCacheGetAttr(cache, row, get_object_attnum_namespace(object.classId), &null);
  const Datum name = SysCacheGetAttr(cache, row, get_object_attnum_name(object.classId), &null);
  const char* copy = pstrdup(NameStr(*DatumGetName(name)));
  ReleaseSysCache(row);
  return isTempNamespace(DatumGetObjectId(schema)) && stands_alone(object) ? copy : nullptr;
}

void for_each_lasting(int first, void (*act)(core::Feature, const char*)) {
  if (first >= list_length(created)) return;
  CommandCounterIncrement();
  for (int i = first; i < list_length(created); ++i) {
    const char* name = lasting_name(*static_cast<ObjectAddress*>(list_nth(created, i)));
    if (name != nullptr) act(core::Feature::TemporaryTable, name);
  }
}

}  // namespace

bool says_on_commit_drop(const Node* statement) {
  if (IsA(statement, ExplainStmt)) {
    statement = castNode(Query, castNode(ExplainStmt, statement)->query)->utilityStmt;
    if (statement == nullptr) return false;
  }
  if (IsA(statement, CreateStmt)) return castNode(CreateStmt, statement)->oncommit == ONCOMMIT_DROP;
  return IsA(statement, CreateTableAsStmt) &&
         castNode(CreateTableAsStmt, statement)->into->onCommit == ONCOMMIT_DROP;
}

void note_creation(Oid catalog, Oid object) {
  if (drops_on_commit || (MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE) == 0) return;
  if (catalog != RelationRelationId && catalog != ProcedureRelationId &&
      catalog != TypeRelationId) {
    return;
  }
  MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
  ObjectAddress* address = allocate<ObjectAddress>(1).data();
  *address = {catalog, object, 0};
  created = lappend(created, address);
  MemoryContextSwitchTo(outer);
}

void settle_temporary_objects() {
  for_each_lasting(settled, object_to);
  settled = list_length(created);
}

void count_temporary_objects() { for_each_lasting(0, count_use); }

void forget_temporary_objects() {
  created = NIL;
  settled = 0;
}

}  // namespace pool_manager::session_state
