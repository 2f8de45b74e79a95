#include "platform/rows.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"
}

namespace pool_manager {
namespace {

[[noreturn]] void report_mismatch() {
  ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
                  errmsg("the pool_manager library does not match the extension's SQL objects"),
                  errhint("Run ALTER EXTENSION pool_manager UPDATE.")));
  pg_unreachable();
}

}  // namespace

void mend_encoding(char* text, int length) {
  int valid = 0;
  while ((valid += pg_encoding_verifymbstr(GetDatabaseEncoding(), text + valid, length - valid)) <
         length) {
    text[valid] = '?';
  }
}

Rows::Rows(FunctionCallInfo fcinfo) {
  auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  if (result == nullptr || !IsA(result, ReturnSetInfo) ||
      (result->allowedModes & SFRM_Materialize) == 0 || result->expectedDesc == nullptr) {
    ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("set-valued function called in context that cannot accept a set")));
  }
  MemoryContext outer = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
  columns_ = CreateTupleDescCopy(result->expectedDesc);
  store_ =
      tuplestore_begin_heap((result->allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
  MemoryContextSwitchTo(outer);
  result->returnMode = SFRM_Materialize;
  result->setResult = store_;
  result->setDesc = columns_;
  row_memory_ = AllocSetContextCreate(outer, "pool_manager row", ALLOCSET_DEFAULT_SIZES);
  values_ = allocate<Datum>(columns_->natts);
  nulls_ = allocate<bool>(columns_->natts);
}

MemoryContext Rows::begin_row(int columns) {
  if (columns != columns_->natts) report_mismatch();
  CHECK_FOR_INTERRUPTS();
  next_ = 0;
  return MemoryContextSwitchTo(row_memory_);
}

void Rows::end_row(MemoryContext outer) {
  tuplestore_putvalues(store_, columns_, values_.data(), nulls_.data());
  MemoryContextSwitchTo(outer);
  MemoryContextReset(row_memory_);
}

Oid Rows::column_type() const { return TupleDescAttr(columns_, next_)->atttypid; }

void Rows::put(std::nullopt_t /*null*/) { nulls_[next_++] = true; }

void Rows::put(TypedDatum value) {
  if (value.type != column_type()) report_mismatch();
  values_[next_] = value.value;
  nulls_[next_++] = false;
}

void Rows::put(bool value) { put(TypedDatum{BOOLOID, BoolGetDatum(value)}); }

void Rows::put(double value) { put(TypedDatum{FLOAT8OID, Float8GetDatum(value)}); }

void Rows::put_integer(int64_t value) {
  switch (column_type()) {
    case INT4OID:
      return put(TypedDatum{INT4OID, Int32GetDatum(static_cast<int32>(value))});
    case OIDOID:
      return put(TypedDatum{OIDOID, ObjectIdGetDatum(static_cast<Oid>(value))});
    default:
      return put(TypedDatum{INT8OID, Int64GetDatum(value)});
  }
}

void Rows::put(Duration value) {
  Interval* interval = allocate<Interval>(1).data();
  interval->time = value.count();
  put(TypedDatum{INTERVALOID, IntervalPGetDatum(interval)});
}

void Rows::put(Time value) {
  if (value == kNoTime) return put(std::nullopt);
  put(TypedDatum{TIMESTAMPTZOID, TimestampTzGetDatum(to_timestamp(value))});
}

void Rows::put(std::string_view value) {
  if (column_type() == NAMEOID) {
    char* name = allocate<char>(NAMEDATALEN).data();
    mend_encoding(name, static_cast<int>(value.copy(name, NAMEDATALEN - 1)));
    return put(TypedDatum{NAMEOID, PointerGetDatum(name)});
  }
  const int length = static_cast<int>(value.size());
  text* copy = cstring_to_text_with_len(value.empty() ? "" : value.data(), length);
  mend_encoding(VARDATA(copy), length);
  put(TypedDatum{TEXTOID, PointerGetDatum(copy)});
}

void Rows::put(const char* value) {
  if (value == nullptr) return put(std::nullopt);
  put(std::string_view(value));
}

}  // namespace pool_manager
