#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "core/queue/queues.h"
#include "core/queue/stall.h"

namespace pool_manager::core {
namespace {

using namespace std::chrono_literals;

constexpr int kSessions = 12;
constexpr Time kNow(1000h);

QueueLimit limit_of(Oid role, int max_active) { return {{role, kAny}, max_active}; }

class QueueTest : public testing::Test {
 protected:
  void assign_all(int max_active) {
    for (int session = 0; session < kSessions; ++session) {
      queues.assign(session, limit_of(1, max_active));
    }
  }

  // With a limit of one: session 0 runs, and 1 and 2 wait.
  void make_brisk() {
    assign_all(1);
    for (int i = 0; i < 200; ++i) queues.hand_over(0, 10us);
    ASSERT_TRUE(queues.try_enter(0));
    ASSERT_FALSE(queues.enter_or_wait(1));
    ASSERT_FALSE(queues.enter_or_wait(2));
  }

  int finish(int session, Duration held) { return queues.hand_over(queues.leave(session), held); }

  void expect_counts_match_seats() {
    for (int index = 0; index < kSessions; ++index) {
      int running = 0;
      int waiting = 0;
      for (const Seat& seat : seats) {
        running += seat.place == index ? 1 : 0;
        waiting += seat.line == index && seat.standing == Standing::Waiting ? 1 : 0;
      }
      ASSERT_EQ(lines[index].running, running);
      ASSERT_EQ(lines[index].waiting, waiting);
      uint64_t ticket = 0;
      for (int seat = lines[index].head; seat != kNone; seat = seats[seat].next, --waiting) {
        ASSERT_LT(std::exchange(ticket, seats[seat].ticket), seats[seat].ticket);
      }
      ASSERT_EQ(waiting, 0);
    }
  }

  std::array<Line, kSessions> lines;
  std::array<Seat, kSessions> seats;
  uint64_t serial = 0;
  Queues queues{{lines.data(), lines.size()}, {seats.data(), seats.size()}, &serial};
};

TEST_F(QueueTest, ServesInOrderOfArrivalLikeAPlainQueue) {
  std::mt19937 random(1);
  assign_all(3);
  std::deque<int> model;
  for (int i = 0; i < 20'000; ++i) {
    const int session = static_cast<int>(random() % kSessions);
    if (seats[session].place != kNone) {
      ASSERT_EQ(finish(session, 5ms), model.empty() ? kNone : model.front());
      if (!model.empty()) model.pop_front();
    } else if (seats[session].standing == Standing::Waiting) {
      queues.withdraw(session);
      model.erase(std::ranges::find(model, session));
    } else {
      const bool has_room = lines[0].running < 3;
      ASSERT_EQ(queues.enter_or_wait(session), has_room);
      if (!has_room) model.push_back(session);
    }
  }
}

TEST_F(QueueTest, ABriskLineLetsAWaiterBeOvertakenOnlyOnce) {
  make_brisk();
  EXPECT_EQ(finish(0, 10us), 1);
  EXPECT_TRUE(queues.try_enter(3));
  EXPECT_FALSE(queues.enter_or_wait(1));

  queues.leave(3);
  EXPECT_FALSE(queues.try_enter(4));
  EXPECT_EQ(queues.hand_over(0, 10us), 1);
  EXPECT_EQ(seats[1].place, 0);
}

TEST_F(QueueTest, OneLongTransactionMakesTheLineStrictAgain) {
  make_brisk();
  EXPECT_EQ(finish(0, 50ms), 1);
  queues.leave(1);
  EXPECT_FALSE(queues.try_enter(3));
}

TEST_F(QueueTest, ALineKeepsItsStatisticsUntilItIsTheOldestSpareOne) {
  for (Oid role = 1; role <= kSessions; ++role) {
    queues.assign(0, limit_of(role, 1));
    lines[seats[0].line].stats.waited = role;
  }
  queues.assign(0, limit_of(100, 1));
  EXPECT_EQ(seats[0].line, 0);
  EXPECT_EQ(lines[0].stats.waited, 0U);
  queues.assign(0, limit_of(2, 1));
  EXPECT_EQ(lines[seats[0].line].stats.waited, 2U);
}

TEST_F(QueueTest, NoSeriesOfOperationsLeaksAPlace) {
  std::mt19937 random(2);
  for (int i = 0; i < 20'000 && !HasFatalFailure(); ++i) {
    const int session = static_cast<int>(random() % kSessions);
    const unsigned action = random() % 40;
    if (action == 0) {
      queues.assign(session, std::nullopt);
    } else if (action < 4) {
      queues.assign(session, limit_of(1 + random() % 2, static_cast<int>(1 + random() % 2)));
    } else if (action == 4) {
      queues.force_in(session);
    } else if (action == 5) {
      queues.withdraw(session);
    } else if (seats[session].place != kNone) {
      finish(session, action == 6 ? 5ms : 10us);
    } else {
      queues.enter_or_wait(session);
    }
    expect_counts_match_seats();
  }
}

// A lost wake-up would hang this test.
TEST_F(QueueTest, ConcurrentSessionsKeepToTheLimitAndAllFinish) {
  assign_all(2);
  std::mutex lock;
  const auto locked = [&](auto work) {
    const std::lock_guard guard(lock);
    return work();
  };
  std::atomic<int> inside{0};
  const auto run = [&](int session) {
    for (int i = 0; i < 300; ++i) {
      bool entered = queues.try_enter(session);
      while (!entered && !(entered = locked([&] { return queues.enter_or_wait(session); }))) {
        while (queues.can_call(0)) locked([&] { return queues.call_next(0); });
        while (seats[session].standing == Standing::Waiting) std::this_thread::sleep_for(20us);
      }
      EXPECT_LE(++inside, 2);
      std::this_thread::sleep_for(1us);
      --inside;
      queues.leave(session);
      if (lines[0].waiting > 0)
        locked([&] { return queues.hand_over(0, i < 150 ? 10us : 1000us); });
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(6);
  for (int session = 0; session < 6; ++session) threads.emplace_back(run, session);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(lines[0].running, 0);
  expect_counts_match_seats();
}

TEST(QueueLimitTest, FollowsWhereTheSettingIsStored) {
  constexpr Oid kRole = 10;
  constexpr Oid kGroup = 11;
  constexpr Oid kDatabase = 20;
  Catalog catalog;
  catalog.direct_groups[kRole] = {kGroup};
  const auto limit = [&] { return queue_limit(resolve(catalog, kRole, kDatabase), kRole); };
  EXPECT_FALSE(limit());
  catalog.settings[{kAny, kDatabase}].set(Setting::MaxActive, 4);
  EXPECT_EQ(limit()->scope, (Scope{kRole, kDatabase}));
  catalog.settings[{kGroup, kAny}].set(Setting::MaxActive, 3);
  EXPECT_EQ(limit()->scope, (Scope{kGroup, kAny}));
  catalog.settings[{kRole, kAny}].set(Setting::Baseline, static_cast<int>(Baseline::Exempt));
  EXPECT_FALSE(limit());
  catalog.settings[{kRole, kAny}].set(Setting::MaxActive, 2);
  EXPECT_EQ(limit()->max_active, 2);
}

TEST(QueueStatsTest, PercentilesAreCloseAndForgetOldWaits) {
  WaitStats stats;
  for (int i = 1; i <= 1000; ++i) stats.record(i * 1ms, kNow);
  EXPECT_NEAR(stats.percentile(0.5, kNow)->count(), 500'000, 25'000);
  EXPECT_NEAR(stats.percentile(0.99, kNow + WaitStats::kPeriod)->count(), 990'000, 10'000);
  EXPECT_FALSE(stats.percentile(0.5, kNow + 2 * WaitStats::kPeriod));
  stats.record(1ms, kNow + 2 * WaitStats::kPeriod);
  EXPECT_LE(*stats.percentile(0.99, kNow + 2 * WaitStats::kPeriod), 1ms);
  EXPECT_EQ(stats.waited, 1001U);
}

TEST(QueueStallTest, OnlyAnUnbrokenStallUsesUpTheGrace) {
  StallWatch watch;
  EXPECT_FALSE(watch.observe(Stall::Client, 1, kNoTime, kNow));
  EXPECT_FALSE(watch.observe(Stall::Client, 2, kNoTime, kNow + 100ms));
  EXPECT_FALSE(watch.observe(Stall::None, 2, kNoTime, kNow + 150ms));
  EXPECT_FALSE(watch.observe(Stall::Client, 2, kNoTime, kNow + 200ms));
  EXPECT_TRUE(watch.observe(Stall::Client, 2, kNoTime, kNow + 300ms));
  EXPECT_FALSE(watch.observe(Stall::Client, 2, kNoTime, kNow + 1min));
  EXPECT_TRUE(watch.observe(Stall::Client, 3, kNow, kNow + 2min));
}

}  // namespace
}  // namespace pool_manager::core
