#include "core/events/event_log.h"

#include <gtest/gtest.h>

#include <memory>
#include <random>

namespace pool_manager::core {
namespace {

using namespace std::chrono_literals;

Event event(Duration at, int pid, const std::string& role = "app") {
  Event made;
  made.at = Time(1h + at);
  made.pid = pid;
  made.role = role;
  return made;
}

TEST(EventLog, FoldsASessionsRepeatsAtOnceAndOthersAfterAFew) {
  const auto log = std::make_unique<EventLog>();
  for (const int pid : {1, 1, 2, 1, 3, 4}) log->record(event(0s, pid), 2);
  ASSERT_EQ(log->size(), 2U);
  EXPECT_EQ((*log)[0].count, 3);
  EXPECT_EQ((*log)[1].count, 3);
  log->record(event(EventLog::kFoldWindow, 1), 2);
  EXPECT_EQ(log->size(), 3U);
}

TEST(EventLog, KeepsTheNewestAndRestoresBeforeThem) {
  const auto log = std::make_unique<EventLog>();
  log->record(event(0s, 2), 1);
  log->restore(event(-1min, 1));
  EXPECT_EQ((*log)[0].pid, 1);
  for (int i = 0; i < 2000; ++i) log->record(event(std::chrono::minutes(i + 1), i), 1);
  ASSERT_EQ(log->size(), EventLog::kCapacity);
  EXPECT_EQ((*log)[EventLog::kCapacity - 1].pid, 1999);
}

TEST(EventLog, LongNamesAreCutBetweenCharacters) {
  EXPECT_EQ(FixedText<4>("ab\xC3\xA9").view(), "ab");
}

TEST(EventLogProperty, TheServerLogAccountsForEveryOccurrence) {
  std::mt19937 random(5);
  const auto log = std::make_unique<EventLog>();
  int64_t logged = 0;
  int lines = 0;
  const auto drain = [&](Time now) {
    EventLog::Unlogged next{};
    for (; log->has_unlogged(now) && log->take_unlogged(now, next); ++lines) {
      logged += std::max<int64_t>(next.repeats, 1);
    }
  };
  for (int i = 0; i < 5000; ++i) {
    const Event made =
        event(i * 100ms, static_cast<int>(random() % 50), std::to_string(random() % 3));
    log->record(made, 3);
    if (random() % 4 == 0) drain(made.at);
  }
  drain(Time::max());
  EXPECT_EQ(logged, 5000);
  EXPECT_LT(lines, 250);
}

}  // namespace
}  // namespace pool_manager::core
