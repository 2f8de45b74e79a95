#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <random>

#include "core/history/bytes.h"
#include "core/history/saved_events.h"
#include "core/history/shortages.h"
#include "core/history/state_file.h"
#include "core/history/timeline.h"
#include "core/sizing/peaks.h"

namespace pool_manager::core {
namespace {

constexpr std::int64_t kStart = 1'800'000'000;
constexpr std::int64_t kDay = 86400;

PoolActivity activity(std::uint32_t role, double transactions, double sessions = 1) {
  PoolActivity row{{role, role == 0 ? 0U : 1U}, {}};
  row.activity[Activity::transactions] = transactions;
  row.activity[Activity::sessions] = row.activity[Activity::peak_sessions] = sessions;
  return row;
}

double total_transactions(const Timeline& timeline) {
  double total = 0;
  for (const Bucket* bucket : timeline.buckets(0)) {
    for (std::uint32_t i = 0; i < bucket->used; ++i) {
      total += bucket->rows[i].activity[Activity::transactions];
    }
  }
  return total;
}

TEST(Timeline, IsFineForAnHourAndCoarseForAWeekWithNothingCountedTwice) {
  const auto timeline = std::make_unique<Timeline>();
  const auto end = kStart + 7 * kDay + 7200;
  for (auto now = kStart; now < end; now += 10) timeline->record(now, 10, {activity(5, 3)});

  const auto buckets = timeline->buckets(0);
  EXPECT_EQ(buckets.front()->start, kStart);
  EXPECT_EQ(buckets.front()->observed, Timeline::kCoarseWidth);
  EXPECT_EQ(buckets.front()->rows[0].activity[Activity::peak_sessions], 1);
  for (const Bucket* bucket : buckets) {
    EXPECT_TRUE(bucket->start < end - 3600 || bucket->width == Timeline::kFineWidth);
  }
  EXPECT_EQ(total_transactions(*timeline), 0.3 * (end - kStart));
}

TEST(Timeline, KeepsWaitPercentilesWhenBucketsAreMerged) {
  const auto timeline = std::make_unique<Timeline>();
  for (int i = 1; i <= 1000; ++i) {
    PoolActivity row = activity(5, 1);
    if (i <= 100) row.waits.add(std::chrono::milliseconds(i));
    timeline->record(kStart + 10 * i, 10, {row});
  }
  const Waits& waits = timeline->buckets(0).front()->rows[0].waits;
  EXPECT_EQ(waits.histogram.count(), 100);
  EXPECT_NEAR(waits.quantile(0.5), 0.05, 0.005);
  EXPECT_DOUBLE_EQ(waits.quantile(0.99), 0.1);
}

TEST(Timeline, ForgetsTheOldestDays) {
  const auto timeline = std::make_unique<Timeline>();
  const auto end = kStart + 10 * kDay;
  for (auto now = kStart; now < end; now += 10) timeline->record(now, 10, {activity(5, 1)});
  EXPECT_GE(timeline->buckets(0).front()->start, end - 9 * kDay);
}

TEST(Timeline, FoldsTenThousandPoolsKeepingTotalsAndTheBusiest) {
  std::mt19937 random(1);
  const auto timeline = std::make_unique<Timeline>();
  double total = 0;
  for (int second = 0; second < 30; ++second) {
    std::vector<PoolActivity> pools(1000);
    for (auto& pool : pools) pool = activity(random() % 10000, 2);
    pools.push_back(activity(20000, 7, 500));
    total += 2007;
    timeline->record(kStart + second, 1, pools);
  }
  EXPECT_EQ(total_transactions(*timeline), total);
  for (const Bucket* bucket : timeline->buckets(0)) {
    const auto* busiest =
        std::ranges::find_if(bucket->rows, [](const auto& row) { return row.pool.role == 20000; });
    ASSERT_NE(busiest, bucket->rows.end());
    EXPECT_EQ(busiest->activity[Activity::transactions], 70);
  }
}

TEST(Timeline, KeepsRecordingWhenTheClockGoesBack) {
  const auto timeline = std::make_unique<Timeline>();
  for (const auto now : {kStart, kStart - 3610, kStart - 5, kStart}) {
    timeline->record(now, 1, {activity(5, 1)});
  }
  EXPECT_EQ(total_transactions(*timeline), 4);
}

std::vector<SlotHolder> sessions_of_many_roles() {
  std::vector<SlotHolder> sessions(40, SlotHolder{{7, 1}, "web", 1, 0, 1, 0});
  for (std::uint32_t role = 100; role < 130; ++role)
    sessions.push_back({{role, 1}, {}, 1, 1, 0, 0});
  return sessions;
}

TEST(Shortages, NameTheLargestHolderFirstAndFoldTheRest) {
  const auto shortage = summarize_holders(kStart, sessions_of_many_roles());
  EXPECT_EQ(shortage.in_use, 70);
  EXPECT_STREQ(shortage.holders.front().application.c_str(), "web");
  EXPECT_EQ(shortage.holders.front().idle, 40);
  EXPECT_EQ(shortage.holders.back().pool, Scope{});
  EXPECT_EQ(shortage.holders.back().sessions, 16);
}

TEST(Shortages, AFlappingServerDoesNotPushOutTheFirstRecord) {
  const auto shortages = std::make_unique<Shortages>();
  EXPECT_FALSE(shortages->due(kStart - 1, false));
  EXPECT_TRUE(shortages->due(kStart, true));
  int records = 1;
  for (int second = 1; second < kDay; ++second) {
    records += shortages->due(kStart + second, second % 2 == 0) ? 1 : 0;
  }
  EXPECT_EQ(records, 29);
  EXPECT_TRUE(shortages->due(kStart + kDay + Shortages::kCalm, true));
}

struct State {
  Timeline timeline;
  Shortages shortages;
  Peaks peaks;
  std::vector<Event> events;

  [[nodiscard]] std::vector<std::string> sections() const {
    return {timeline.save(), shortages.save(), peaks.save(),
            save_events({events.data(), events.size()})};
  }

  void restore(const std::string& file) {
    const auto parts = open_state(file, 4);
    timeline.restore(parts[0]);
    shortages.restore(parts[1]);
    peaks.restore(parts[2]);
    events = parse_events(parts[3]);
  }
};

std::vector<std::string> example_sections() {
  const auto state = std::make_unique<State>();
  Load sample;
  sample.values.fill(1);
  for (auto now = kStart; now < kStart + 10 * 3610; now += 3610) {
    state->timeline.record(now, 1, {activity(5, 3), activity(6, 4)});
    state->peaks.add({5, 1}, now, sample);
  }
  state->shortages.add(summarize_holders(kStart, sessions_of_many_roles()));
  state->events.resize(3);
  state->events[1].detail = "a detail";
  return state->sections();
}

void damage(std::string& bytes, std::mt19937& random) {
  const auto at = random() % bytes.size();
  switch (random() % 4) {
    case 0:
      bytes.resize(at);
      break;
    case 1:
      bytes.insert(at, 1 + random() % 8, static_cast<char>(random()));
      break;
    default:
      bytes[at] = static_cast<char>(bytes[at] ^ (1 + random() % 255));
  }
}

TEST(StateFile, UsesTheStandardChecksum) { EXPECT_EQ(crc32("123456789"), 0xCBF43926); }

TEST(StateFile, RestoresWhatWasSaved) {
  const auto state = std::make_unique<State>();
  state->restore(seal_state(example_sections()));
  EXPECT_EQ(state->sections(), example_sections());
  EXPECT_EQ(total_transactions(state->timeline), 70);
}

TEST(StateFile, NoticesAnyDamage) {
  std::mt19937 random(2);
  const auto intact = seal_state(example_sections());
  for (int round = 0; round < 500; ++round) {
    auto file = intact;
    damage(file, random);
    EXPECT_THROW(open_state(file, 4), DamagedState) << "round " << round;
  }
}

// Damage under a correct checksum reaches the readers of the sections.
TEST(StateFile, MalformedSectionsAreRefusedOrHarmless) {
  std::mt19937 random(3);
  const auto intact = example_sections();
  const auto state = std::make_unique<State>();
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    auto sections = intact;
    damage(sections[random() % sections.size()], random);
    try {
      state->restore(seal_state(sections));
      ASSERT_GE(total_transactions(state->timeline), 0) << "round " << round;
      state->timeline.record(kStart, 1, {activity(5, 1)});
      for (const auto& entry : state->peaks) {
        ASSERT_GE(entry.peaks.evidence(0).value_or(Evidence{}).observed, 0) << "round " << round;
      }
    } catch (const DamagedState&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace pool_manager::core
