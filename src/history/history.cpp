#include "history/history.h"

#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "policy/load.h"
#include "queue/places.h"
#include "sizing/intervals.h"

namespace pool_manager {
namespace {

using A = core::Activity;
using core::Counter;
using core::duration_of;

core::PoolActivity activity_of(const PoolInterval& pool, double seconds) {
  core::Tally<A> activity;
  activity[A::transactions] = pool.count(Counter::Transactions);
  activity[A::statements] = pool.count(Counter::Statements);
  activity[A::hold_time] = pool.seconds(Counter::HoldMicros);
  activity[A::client_time] = pool.seconds(Counter::IdleInTransactionMicros);
  activity[A::logins] = pool.count(Counter::Logins);
  activity[A::refusals] = pool.count(Counter::Refusals);
  activity[A::queue_time] = pool.seconds(Counter::QueuedMicros);
  activity[A::sessions] = pool.session_seconds[Doing::connected];
  activity[A::active] = pool.session_seconds[Doing::active];
  activity[A::idle] = pool.session_seconds[Doing::idle];
  activity[A::idle_in_transaction] = pool.session_seconds[Doing::idle_in_transaction];
  activity[A::lock_waiting] = pool.session_seconds[Doing::lock_wait];
  activity[A::queued] = pool.session_seconds[Doing::queued];
  activity[A::pooler_seconds] = pool.has_pooler ? seconds : 0;
  activity[A::pooler_waiting] = pool.pooler_waiting * seconds;
  activity[A::peak_sessions] = pool.peak_sessions;
  activity[A::pooler_longest_wait] = pool.pooler_longest_wait;
  return {pool.id, activity};
}

void record(const LastInterval& interval) {
  const std::span<PoolWaits> waits = take_pool_waits();
  guarded([&] {
    std::vector<core::PoolActivity> rows;
    for (const PoolInterval& pool : interval.pools) {
      core::PoolActivity row = activity_of(pool, interval.seconds);
      if (waits[pool.pool].pool == pool.id) row.waits = waits[pool.pool].waits;
      if (row.activity.values != core::Tally<A>{}.values) rows.push_back(row);
    }
    timeline->record(interval.end, interval.seconds, rows);
  });
}

struct Row {
  core::BucketHeader bucket;
  core::PoolActivity pool;
};

std::vector<Row> copy_rows(int64_t since) {
  std::vector<Row> rows;
  for (const core::Bucket* bucket : timeline->buckets(since)) {
    for (uint32_t i = 0; i < bucket->used; ++i) rows.push_back({*bucket, bucket->rows[i]});
  }
  return rows;
}

void add_row(Rows& rows, const core::Catalog& catalog, const Row& row) {
  const auto& a = row.pool.activity;
  const auto whole = [&](A field) { return static_cast<int64_t>(a[field]); };
  const auto mean = [&](A field) { return a[field] / row.bucket.observed; };
  const auto each = [&](A field) {
    return only_if(a[A::transactions] > 0, duration_of(a.per(field, A::transactions)));
  };
  const auto wait = [&](double share) {
    const core::Waits& waits = row.pool.waits;
    return only_if(waits.histogram.count() > 0, duration_of(waits.quantile(share)));
  };
  const bool pooled = a[A::pooler_seconds] > 0;
  const core::Name database = catalog.database_name(row.pool.pool.database);
  const core::Name role = catalog.role_name(row.pool.pool.role);
  rows.add(from_unix(row.bucket.start), null_if_empty(database), null_if_empty(role),
           duration_of(row.bucket.width), duration_of(row.bucket.observed), whole(A::transactions),
           mean(A::transactions), whole(A::statements), each(A::hold_time), each(A::client_time),
           whole(A::logins), whole(A::refusals), mean(A::sessions), whole(A::peak_sessions),
           mean(A::active), mean(A::idle), mean(A::idle_in_transaction), mean(A::lock_waiting),
           mean(A::queued), duration_of(a[A::queue_time]), wait(0.5), wait(0.95), wait(0.99),
           only_if(pooled, a.per(A::pooler_waiting, A::pooler_seconds)),
           only_if(pooled, duration_of(a[A::pooler_longest_wait])));
}

}  // namespace

void install_history() {
  request_shared<timeline>("pool_manager history");
  on_interval.add(record);
  on_measurements_reset.add([] { timeline->clear(); });
  install_shortages();
  install_state_file();
}

SQL_FUNCTION(read_history) {
  const int64_t since = std::max(to_unix(to_time(PG_GETARG_TIMESTAMPTZ(0))),
                                 to_unix(current_time()) - core::Timeline::kKept);
  auto& copy = make_owned<std::vector<Row>>();
  with_lock(measurement_lock, LW_SHARED, [&] { guarded([&] { copy = copy_rows(since); }); });

  Rows rows(fcinfo);
  const core::Catalog& catalog = load_catalog();
  for (const Row& row : copy) add_row(rows, catalog, row);
  return Rows::done();
}

}  // namespace pool_manager
