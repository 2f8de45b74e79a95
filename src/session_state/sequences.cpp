// No hook shows which sequence a call names, but every sequence function locks its sequence until
// the transaction ends. So a statement that calls currval, and locks more new sequences than it has
// ways to advance, has read one that this transaction did not advance.
//
// Making PostgreSQL forget its values between transactions would be simpler, but would also throw
// away the numbers that a sequence has cached, and use up its range many times faster.
#include "session_state/sequences.h"

#include "platform/compat.h"
#include "session_state/judge.h"
#include "sessions/registry.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace pool_manager::session_state {
namespace {

// A VALUES list sets up its calls row by row, and later rows would hide what the first one did.
constexpr int kEarlyChecks = 4;

struct Statement {
  int advancing_calls = 0;
  int early_checks = 0;
  bool reads = false;
  // From its first currval until it has passed. A statement that fails keeps its locks, so if the
  // transaction goes on, the next one has to start from here too.
  bool open = false;
  List* locked_before = NIL;
};
Statement statement;

emit_log_hook_type next_log_hook = nullptr;

bool is_write_locked(Oid relation) {
  return CheckRelationOidLockedByMe(relation, RowExclusiveLock, false);
}

// The relations on which this transaction has the lock that sequence functions take.
List* locked_relations() {
  List* relations = NIL;
  const auto add = [&](Oid relation) {
    if (!OidIsValid(relation) || !is_write_locked(relation)) return;
    relations = lappend_oid(relations, relation);
  };
  // Others may move a lock from the first place to the second, so they are read in that order.
  with_lock(&MyProc->fpInfoLock, LW_SHARED, [&] {
    for (const Oid relation : compat::fast_path_relations()) add(relation);
  });
  for (int partition = 0; partition < NUM_LOCK_PARTITIONS; ++partition) {
    with_lock(LockHashPartitionLockByIndex(partition), LW_SHARED, [&] {
      compat::for_each_linked<PROCLOCK>(MyProc->myProcLocks[partition],
                                        offsetof(PROCLOCK, procLink), [&](const PROCLOCK* own) {
                                          const LOCKTAG& tag = own->tag.myLock->tag;
                                          if (tag.locktag_type == LOCKTAG_RELATION)
                                            add(tag.locktag_field2);
                                        });
    });
  }
  list_sort(relations, list_oid_cmp);
  list_deduplicate_oid(relations);
  return relations;
}

bool only_changes_rows(const QueryDesc* query, Oid table) {
  if (query == nullptr || query->plannedstmt->hasModifyingCTE) return false;
  if (query->operation != CMD_UPDATE && query->operation != CMD_DELETE) return false;
  const List* targets = query->estate->es_opened_result_relations;
  return targets != NIL &&
         RelationGetRelid(static_cast<ResultRelInfo*>(linitial(targets))->ri_RelationDesc) == table;
}

// An identity column advances its sequence without calling a function.
bool feeds_an_insert(Oid sequence, const QueryDesc* query) {
  Oid table = InvalidOid;
  int32 column = 0;
  return sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &table, &column) &&
         is_write_locked(table) && !only_changes_rows(query, table);
}

void check(const QueryDesc* query) {
  const List* locked = locked_relations();
  int unexplained = 0;
  for (int i = 0; i < list_length(locked); ++i) {
    const Oid relation = list_nth_oid(locked, i);
    if (list_member_oid(statement.locked_before, relation) ||
        get_rel_relkind(relation) != RELKIND_SEQUENCE || feeds_an_insert(relation, query)) {
      continue;
    }
    if (++unexplained <= statement.advancing_calls) continue;
    statement.reads = false;
    report_use(core::Feature::Currval, get_rel_name(relation));
    return forget_sequences();
  }
}

// A connection that has no value to give fails before the check, and blames "this session".
void explain_missing_value(ErrorData* error) {
  if (statement.reads && error->sqlerrcode == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE &&
      error->funcname != nullptr &&
      (strcmp(error->funcname, "currval_oid") == 0 || strcmp(error->funcname, "lastval") == 0) &&
      rejects()) {
    error->sqlerrcode = ERRCODE_FEATURE_NOT_SUPPORTED;
    error->detail = error->message;
    error->message = pstrdup(rejection_message(core::Feature::Currval));
    error->hint = pstrdup(core::info_of(core::Feature::Currval).replacement);
  }
  if (next_log_hook != nullptr) next_log_hook(error);
}

}  // namespace

void install_sequences() { next_log_hook = std::exchange(emit_log_hook, explain_missing_value); }

void note_nextval() {
  if (statement.reads && statement.early_checks++ < kEarlyChecks) check(nullptr);
  ++statement.advancing_calls;
}

void note_currval() {
  statement.reads = true;
  if (std::exchange(statement.open, true)) return;
  MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
  statement.locked_before = locked_relations();
  MemoryContextSwitchTo(outer);
}

void settle_sequences(const QueryDesc* query) {
  if (statement.open && !statement.reads) return;
  if (statement.reads) check(query);
  list_free(statement.locked_before);
  forget_sequences();
}

void interrupt_sequences() { statement.reads = false; }

void forget_sequences() { statement = {}; }

}  // namespace pool_manager::session_state
