// Locking: `lock` guards the table, and is held only to change or copy it.
#include "session_state/readiness.h"

#include "core/session_state/readiness.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "sessions/pools.h"

extern "C" {
#include "access/xact.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
}

namespace pool_manager::session_state {
namespace {

core::Readiness* table = nullptr;
LWLock* lock = nullptr;

std::string_view current_statement() {
  if (debug_query_string == nullptr) return "";
  std::string_view text = debug_query_string;
  const auto start = static_cast<size_t>(statement_place.start);
  if (statement_place.message == debug_query_string && start < text.size()) {
    text = text.substr(start, statement_place.length > 0 ? statement_place.length : text.size());
  }
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

std::span<core::FeatureUse> copy_rows() {
  std::span<core::FeatureUse> copy = allocate<core::FeatureUse>(core::Readiness::kCapacity);
  with_lock(lock, LW_SHARED, [&] {
    std::copy(table->rows().begin(), table->rows().end(), copy.begin());
    copy = copy.first(table->rows().size());
  });
  return copy;
}

}  // namespace

void install_readiness() {
  request_shared<table>("pool_manager readiness");
  request_lock("pool_manager_readiness", &lock);
  on_reset_stats.add([] { with_lock(lock, LW_EXCLUSIVE, [] { table->clear(); }); });
}

void count_use(core::Feature feature, const char* subject) {
  const Time now = to_time(GetCurrentStatementStartTimestamp());
  with_lock(lock, LW_EXCLUSIVE, [&] {
    if (core::FeatureUse* row = table->record(me.scope.role, application_name, feature, now)) {
      row->subject = subject;
      row->example = current_statement();
    }
  });
}

SQL_FUNCTION(pooling_readiness) {
  Rows rows(fcinfo);
  for (const core::FeatureUse& use : copy_rows()) {
    const char* role = GetUserNameFromId(use.role, true);
    if (role == nullptr) {
      with_lock(lock, LW_EXCLUSIVE, [&] { table->forget(use.role); });
      continue;
    }
    const core::FeatureInfo& info = core::info_of(use.feature);
    const bool visible = may_inspect(use.role);
    rows.add(role, use.other_applications ? "(other)" : use.application.c_str(), info.name,
             use.count, only_if(visible, use.example), only_if(visible, use.subject),
             info.replacement, info.can_follow, use.first_at, use.last_at);
  }
  return Rows::done();
}

SQL_FUNCTION(unrecorded_session_state) {
  size_t unrecorded = 0;
  with_lock(lock, LW_SHARED, [&] { unrecorded = table->unrecorded(); });
  PG_RETURN_INT64(static_cast<int64>(unrecorded));
}

}  // namespace pool_manager::session_state
