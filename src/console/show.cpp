// The rows of a SHOW command, matched by name to the columns that the caller declares.
#include "platform/postgres.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"
}

#include "console/survey.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "pooler/managed.h"

namespace pool_manager {
namespace {

constexpr std::chrono::seconds kTimeout{2};

// Others are left out on purpose: SHOW FDS gives away passwords and blocks the pooler.
constexpr std::array kSubjects{"POOLS",     "STATS",  "CLIENTS", "SERVERS",
                               "DATABASES", "CONFIG", "USERS"};

const char* show_command(const char* subject) {
  for (const char* known : kSubjects) {
    if (pg_strcasecmp(subject, known) == 0) return psprintf("SHOW %s", known);
  }
  ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                  errmsg("cannot show \"%s\" of a pooler", subject),
                  errhint("Use pools, stats, clients, servers, databases, users or config.")));
  pg_unreachable();
}

const char* cell(const Answer& answer, int row, const FormData_pg_attribute& column) {
  const char* name = NameStr(column.attname);
  if (strcmp(name, "pooler") == 0) return answer.pooler;
  const char* value = answer.reply.tables->text(row, name);
  // PgBouncer leaves an unset number blank.
  const bool blank = value != nullptr && value[strspn(value, " ")] == '\0';
  return blank && column.atttypid != TEXTOID ? nullptr : value;
}

void add_rows(const Answer& answer, const ReturnSetInfo& result) {
  AttInMetadata* input = TupleDescGetAttInMetadata(result.setDesc);
  const std::span<char*> values = allocate<char*>(result.setDesc->natts);
  for (int row = 0; row < answer.reply.tables->row_count; row++) {
    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < result.setDesc->natts; i++) {
      values[i] = const_cast<char*>(cell(answer, row, *TupleDescAttr(result.setDesc, i)));
    }
    tuplestore_puttuple(result.setResult, BuildTupleFromCStrings(input, values.data()));
  }
}

}  // namespace

SQL_FUNCTION(pgbouncer_show) {
  const char* command = show_command(text_to_cstring(PG_GETARG_TEXT_PP(0)));
  const Rows rows(fcinfo);
  for (const Answer& answer : survey({command}, kTimeout)) {
    if (answer.reply.error == nullptr) {
      add_rows(answer, *reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo));
    } else if (!answer.repeated) {
      ereport(WARNING,
              (errcode(ERRCODE_CONNECTION_FAILURE),
               errmsg("pooler \"%s\" is left out: %s", answer.pooler, answer.reply.error)));
    }
  }
  return Rows::done();
}

SQL_FUNCTION(poolers) {
  Rows rows(fcinfo);
  for (const Answer& answer : survey({"SHOW VERSION"}, kTimeout)) {
    const bool reachable = answer.reply.error == nullptr;
    const bool has_version = reachable && answer.reply.tables->row_count > 0;
    rows.add(answer.pooler, answer.managed, reachable,
             has_version ? answer.reply.tables->text(0, "version") : nullptr, answer.reply.error);
  }
  return Rows::done();
}

}  // namespace pool_manager
