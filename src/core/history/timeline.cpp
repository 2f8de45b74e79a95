#include "core/history/timeline.h"

#include <algorithm>

#include "core/history/bytes.h"

namespace pool_manager::core {
namespace {

void merge(PoolActivity& into, const PoolActivity& more) {
  const auto before = into.activity;
  into.activity += more.activity;
  for (const auto peak : {Activity::peak_sessions, Activity::pooler_longest_wait}) {
    into.activity[peak] = std::max(before[peak], more.activity[peak]);
  }
  into.waits += more.waits;
}

// How much a pool deserves a row of its own.
double weight(const PoolActivity& row) {
  const auto& a = row.activity;
  return a[Activity::sessions] + a[Activity::hold_time] + a[Activity::logins] +
         a[Activity::refusals];
}

void begin(BucketHeader& bucket, std::int64_t start, std::int32_t width) {
  bucket = {start, 0, width, 0};
}

}  // namespace

void Bucket::add(const PoolActivity& row) {
  auto* const first = rows.data();
  auto* const last = first + used;
  const auto is_other = [](const PoolActivity& r) { return r.pool == Scope{}; };
  auto* own = std::find_if(first, last, [&](const auto& r) { return r.pool == row.pool; });
  if (own != last) return merge(*own, row);

  auto* other = std::find_if(first, last, is_other);
  if (used < kPools || (other == last && is_other(row)) || (other != last && used == kPools)) {
    rows[used++] = row;
    return;
  }
  if (other == last) rows[used++] = {};
  auto* lightest = std::min_element(first, last, [&](const auto& a, const auto& b) {
    return !is_other(a) && (is_other(b) || weight(a) < weight(b));
  });
  const bool displaces = weight(*lightest) < weight(row);
  merge(*other, displaces ? *lightest : row);
  if (displaces) *lightest = row;
}

Bucket& Timeline::slot(std::int64_t at, std::int32_t width) {
  const auto number = static_cast<std::size_t>(at / width);
  return width == kFineWidth ? fine_[number % fine_.size()] : coarse_[number % coarse_.size()];
}

void Timeline::retire(const Bucket& fine) {
  const auto start = fine.start - fine.start % kCoarseWidth;
  Bucket& coarse = slot(start, kCoarseWidth);
  if (coarse.start != start) begin(coarse, start, kCoarseWidth);
  coarse.observed += fine.observed;
  for (std::uint32_t i = 0; i < fine.used; ++i) coarse.add(fine.rows[i]);
}

void Timeline::record(std::int64_t now, double seconds, const std::vector<PoolActivity>& pools) {
  const auto start = now - now % kFineWidth;
  Bucket& bucket = slot(start, kFineWidth);
  if (bucket.start != start) {
    if (bucket.observed > 0) retire(bucket);
    begin(bucket, start, kFineWidth);
  }
  bucket.observed += seconds;
  for (const auto& row : pools) bucket.add(row);
}

std::vector<const Bucket*> Timeline::buckets(std::int64_t since) const {
  std::vector<const Bucket*> found;
  const auto collect = [&](const auto& tier) {
    for (const Bucket& bucket : tier) {
      if (bucket.used > 0 && bucket.start + bucket.width > since) found.push_back(&bucket);
    }
  };
  collect(coarse_);
  collect(fine_);
  std::ranges::stable_sort(found,
                           [](const Bucket* a, const Bucket* b) { return a->start < b->start; });
  return found;
}

void Timeline::clear() {
  for (Bucket& bucket : fine_) begin(bucket, 0, 0);
  for (Bucket& bucket : coarse_) begin(bucket, 0, 0);
}

std::string Timeline::save() const {
  std::string bytes;
  const auto write = [&](const auto& tier) {
    for (const Bucket& bucket : tier) {
      if (bucket.observed <= 0) continue;
      put<BucketHeader>(bytes, bucket);
      for (std::uint32_t i = 0; i < bucket.used; ++i) put(bytes, bucket.rows[i]);
    }
  };
  write(coarse_);
  write(fine_);
  return bytes;
}

void Timeline::restore(std::string_view bytes) {
  clear();
  while (!bytes.empty()) {
    const auto header = take<BucketHeader>(bytes);
    require_time(header.start);
    require_intact((header.width == kFineWidth || header.width == kCoarseWidth) &&
                       header.observed > 0 && header.observed < 1e18,
                   "a history bucket is malformed");
    Bucket& bucket = slot(header.start, header.width);
    begin(bucket, header.start, header.width);
    bucket.observed = header.observed;
    for (std::uint32_t i = 0; i < header.used; ++i) {
      const auto row = take<PoolActivity>(bytes);
      require_intact(row.activity.plausible() && row.waits.longest >= 0,
                     "a history row is malformed");
      bucket.add(row);
    }
  }
}

}  // namespace pool_manager::core
