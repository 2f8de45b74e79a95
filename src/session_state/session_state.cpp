// These run for every statement of every session, so each only tests a flag unless the
// statement did something that can leave state behind.
#include "session_state/session_state.h"

#include "platform/chain.h"
#include "session_state/carriers.h"
#include "session_state/judge.h"
#include "session_state/readiness.h"
#include "session_state/sequences.h"
#include "session_state/setting_changes.h"
#include "session_state/statements.h"
#include "session_state/temporary.h"
#include "sessions/registry.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timeout.h"
}

namespace pool_manager::session_state {
namespace {

ProcessUtility_hook_type next_utility_hook = nullptr;
object_access_hook_type next_access_hook = nullptr;

// How many statements are running. After an error, the frame that catches it puts this right, or
// else the end of the round trip does.
int depth = 0;
// Whether this transaction has done anything that has to be looked at.
bool suspect = false;

// `query` is null unless the client's statement has just left the executor.
[[gnu::cold, gnu::noinline]] void settle(const QueryDesc* query) {
  settle_settings();
  settle_temporary_objects();
  settle_sequences(query);
}

// Not the shared utility hook, which cannot tell the client's statement from a nested one.
void process_utility(PlannedStmt* planned, const char* text, bool read_only,
                     ProcessUtilityContext context, ParamListInfo parameters,
                     QueryEnvironment* environment, DestReceiver* destination,
                     QueryCompletion* completion) {
  const auto proceed = [&] {
    next_utility_hook(planned, text, read_only, context, parameters, environment, destination,
                      completion);
  };
  const Node* statement = planned->utilityStmt;
  if (me.activity == nullptr || IsA(statement, TransactionStmt)) return proceed();
  suspect = true;
  if (context == PROCESS_UTILITY_TOPLEVEL && sets_carrier(statement)) {
    // The limit in force is the previous client's, and an error here would drop the next one.
    disable_timeout(STATEMENT_TIMEOUT, false);
    carriers.settable = !castNode(VariableSetStmt, statement)->is_local;
    proceed();
    carriers.settable = false;
    return;
  }
  if (carriers.lost && !sets_pooler_parameter(statement)) end_lost_session();
  if (depth == 0) locate_statement(text, *planned);
  judge_statement(statement);
  const bool outer_drops = drops_on_commit;
  if (context != PROCESS_UTILITY_SUBCOMMAND) drops_on_commit = says_on_commit_drop(statement);
  const int outer = enter_statement();
  proceed();
  note_setting_statement(statement, outer == 0);
  leave_statement(outer, nullptr);
  drops_on_commit = outer_drops;
}

// An extension's function can change a setting without any statement, as set_limit() does.
bool is_volatile_c_function(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (!HeapTupleIsValid(row)) return false;
  const auto* form = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row));
  const bool result = form->provolatile == PROVOLATILE_VOLATILE &&
                      (form->prolang == ClanguageId || form->prolang == INTERNALlanguageId);
  ReleaseSysCache(row);
  return result;
}

// Runs when an expression is set up: for each statement, but in PL/pgSQL once a transaction.
[[gnu::noinline]] void note_function(Oid function) {
  require_own_settings();
  switch (function) {
    case F_PG_ADVISORY_LOCK_INT8:
    case F_PG_ADVISORY_LOCK_INT4_INT4:
    case F_PG_ADVISORY_LOCK_SHARED_INT8:
    case F_PG_ADVISORY_LOCK_SHARED_INT4_INT4:
    case F_PG_TRY_ADVISORY_LOCK_INT8:
    case F_PG_TRY_ADVISORY_LOCK_INT4_INT4:
    case F_PG_TRY_ADVISORY_LOCK_SHARED_INT8:
    case F_PG_TRY_ADVISORY_LOCK_SHARED_INT4_INT4:
      return report_use(core::Feature::AdvisoryLock, get_func_name(function));
    case F_SET_CONFIG:
      note_set_config();
      break;
    case F_NEXTVAL:
    case F_SETVAL_REGCLASS_INT8:
    case F_SETVAL_REGCLASS_INT8_BOOL:
      note_nextval();
      break;
    case F_CURRVAL:
    case F_LASTVAL:
      note_currval();
      break;
    default:
      if (function < FirstNormalObjectId) return;
      note_user_function(is_volatile_c_function(function));
  }
  suspect = true;
}

[[gnu::noinline]] void note_object(Oid catalog, Oid object) {
  note_creation(catalog, object);
  suspect = true;
}

void access_object(ObjectAccessType access, Oid catalog, Oid object, int part, void* /*argument*/) {
  if (me.activity == nullptr) return;
  if (access == OAT_FUNCTION_EXECUTE) return note_function(object);
  if (access == OAT_POST_CREATE && part == 0) note_object(catalog, object);
}

void access_after_others(ObjectAccessType access, Oid catalog, Oid object, int part,
                         void* argument) {
  next_access_hook(access, catalog, object, part, argument);
  access_object(access, catalog, object, part, argument);
}

}  // namespace

void after_parse(Query* query) {
  // Each distinct value that the pooler sends would get its own row in pg_stat_statements.
  if (query->utilityStmt != nullptr && sets_carrier(query->utilityStmt)) query->queryId = 0;
}

void start_query(const QueryDesc* query) {
  require_own_settings();
  if (depth == 0) locate_statement(query->sourceText, *query->plannedstmt);
}

int enter_statement() { return depth++; }

void leave_statement(int outer, const QueryDesc* query) {
  depth = outer;
  if (suspect && outer == 0) settle(query);
}

// Deferred triggers have run by now, and an error still undoes everything.
void before_commit() {
  restore_carried_settings();
  if (!suspect) return;
  suspect_all_settings();
  settle(nullptr);
  count_temporary_objects();
}

void forget_transaction() {
  if (!suspect) return;
  suspect = false;
  forget_setting_changes();
  forget_temporary_objects();
  forget_sequences();
}

void end_round_trip(core::State state) {
  depth = 0;
  carriers.settable = false;
  if (state == core::State::Aborted) interrupt_sequences();
  if (state != core::State::Idle) return;
  report_carried_settings();
  drop_lent_statements();
}

void install() {
  install_carriers();
  install_readiness();
  install_sequences();
  next_access_hook = object_access_hook;
  object_access_hook = next_access_hook != nullptr ? access_after_others : access_object;
  next_utility_hook = chain_hook(ProcessUtility_hook, process_utility, standard_ProcessUtility);
}

}  // namespace pool_manager::session_state
