#include "core/sizing/peaks.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/history/bytes.h"
#include "core/sizing/workload.h"

namespace pool_manager::core {
namespace {

constexpr double kStretchSeconds = 15;
constexpr double kShortestStretch = 3.5;
constexpr double kFadeSeconds = 2;
constexpr int kLongestChange = 4;  // samples
constexpr double kFewestTransactions = 5;

bool enough(const Load& load) {
  return load[Measure::seconds] >= kShortestStretch &&
         load[Measure::transactions] >= kFewestTransactions && load[Measure::profiled] > 0;
}

// A transaction is counted when it ends. One that was left open for an hour brings far more hold
// time than the samples of its stretch saw, and would pass for hundreds of busy connections.
bool representative(const Load& load) {
  return enough(load) && load[Measure::hold] <= 2 * (load[Measure::busy] + load[Measure::seconds]);
}

// Connections at work, as opposed to waiting for one another. Neither a starved pool nor an
// overloaded one outranks the same load at a good size by much.
double useful_connections(const Load& load) {
  const Workload workload = workload_of(load);
  return std::min(workload.rate * workload.demand.cycle(), std::max(workload.sessions, 1.0));
}

void keep_busier(Stretch& kept, const Stretch& other) {
  if (!representative(other.load)) return;
  if (!enough(kept.load) || useful_connections(other.load) >= useful_connections(kept.load)) {
    kept = other;
  }
}

void extend(Stretch& stretch, std::int64_t now, const Load& sample) {
  stretch.end = now;
  stretch.load += sample;
}

}  // namespace

PoolPeaks::Day& PoolPeaks::day_of(std::int64_t now) {
  Day& day = days_[now / kDay % kDays];
  if (day.first / kDay != now / kDay) day = {{}, 0, now};
  return day;
}

void PoolPeaks::close_stretch() {
  if (representative(open_.load)) {
    keep_busier(day_of(open_.end).peak, open_);
    latest_ = open_;
  }
  open_ = {};
  lull_ = {};
}

void PoolPeaks::add(std::int64_t now, const Load& sample) {
  const bool traffic = sample[Measure::transactions] > 0;
  if (traffic) {
    day_of(now).observed += sample[Measure::seconds];
    if (now - all_.end > kDay) all_ = {};
    extend(all_, now, sample);
  }
  for (double& value : fading_.values) {
    value = value < 1e-9 ? 0 : value * std::exp(-sample[Measure::seconds] / kFadeSeconds);
  }
  fading_ += sample;

  // A second in which a pool starts, stops or is resized describes neither the pool before nor
  // the pool after. If it goes on, change is what this pool does.
  const double sessions = sample.per(Measure::sessions, Measure::seconds);
  const double change = std::max(sample[Measure::logins], std::abs(sessions - sessions_));
  unsteady_ = change > sessions / 4 ? unsteady_ + 1 : 0;
  sessions_ = sessions;
  if (unsteady_ > 0 && unsteady_ <= kLongestChange) return close_stretch();

  if (std::abs(now - open_.end) > kDay / 24) close_stretch();  // the server was down
  if (traffic) {
    extend(open_, now, std::exchange(lull_, {}) += sample);
    if (workload_of(sample).saturated)
      open_.load[Measure::saturated_seconds] += sample[Measure::seconds];
  } else if (open_.end != 0) {
    lull_ += sample;
  }
  if (open_.load[Measure::seconds] + lull_[Measure::seconds] >= kStretchSeconds) close_stretch();
}

std::optional<Evidence> PoolPeaks::evidence(std::int64_t since) const {
  Evidence found;
  found.since = last_traffic();
  const auto consider = [&](const Stretch& stretch) {
    if (stretch.end >= since) keep_busier(found.peak, stretch);
  };
  for (const Day& day : days_) {
    consider(day.peak);
    if (day.observed <= 0 || day.first / kDay < since / kDay) continue;
    found.observed += day.observed;
    found.since = std::min(found.since, std::max(day.first, since));
  }
  consider(latest_);
  consider(open_);
  if (found.peak.end == 0 && all_.end >= since && enough(all_.load)) found.peak = all_;
  if (found.peak.end == 0) return std::nullopt;
  found.observed = std::min(found.observed, static_cast<double>(last_traffic() - found.since + 1));
  return found;
}

std::optional<Evidence> PoolPeaks::recent(std::int64_t now) const {
  if (fading_[Measure::profiled] < 1 || fading_[Measure::transactions] < 1 ||
      now - last_traffic() > 10) {
    return std::nullopt;
  }
  return Evidence{{now, fading_}, fading_[Measure::seconds], now};
}

void PoolPeaks::check() const {
  const auto check_stretch = [](const Stretch& stretch) {
    require_time(stretch.end);
    require_intact(stretch.load.plausible(), "a measurement is malformed");
  };
  for (const Day& day : days_) {
    check_stretch(day.peak);
    require_time(day.first);
    require_intact(day.observed >= 0 && day.observed < 1e9, "a day is malformed");
  }
  for (const Stretch* stretch : {&open_, &latest_, &all_}) check_stretch(*stretch);
  require_intact(fading_.plausible() && lull_.plausible(), "a measurement is malformed");
  require_time(unsteady_);
}

void Peaks::add(Scope pool, std::int64_t now, const Load& sample) {
  auto* const last = entries_.data() + used_;
  auto* entry = std::find_if(entries_.data(), last, [&](auto& e) { return e.pool == pool; });
  if (entry == last) {
    if (sample[Measure::transactions] <= 0) return;
    if (used_ < kPools) {
      ++used_;
    } else {
      entry = std::min_element(entries_.data(), last, [](const auto& a, const auto& b) {
        return a.peaks.last_traffic() < b.peaks.last_traffic();
      });
      if (now - entry->peaks.last_traffic() < 3600 && entry->peaks.evidence(0)) return;
    }
    *entry = {pool, {}};
  }
  entry->peaks.add(now, sample);
}

std::string Peaks::save() const {
  std::string bytes;
  for (const Entry& entry : *this) put(bytes, entry);
  return bytes;
}

void Peaks::restore(std::string_view bytes) {
  clear();
  while (!bytes.empty()) {
    require_intact(used_ < kPools, "it has too many pools");
    const auto entry = take<Entry>(bytes);
    entry.peaks.check();
    entries_[used_++] = entry;
  }
}

}  // namespace pool_manager::core
