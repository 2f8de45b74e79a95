#include "core/enforce/watch.h"

#include <gtest/gtest.h>

#include <random>

namespace pool_manager::core {
namespace {

using namespace std::chrono_literals;

constexpr Time kStart = Time(1h);

// One session under one limit of a second.
struct Watched {
  explicit Watched(Setting rule, Baseline baseline = Baseline::Enforce) {
    policy.baseline = baseline;
    policy.ceilings.at(index_of(rule)) = 1000;
    reading.state = State::Active;
  }

  std::optional<Breach> at(Duration elapsed, Time blocking_since = kNoTime) {
    next_check = Time::max();
    watch.update(reading, kStart + elapsed);
    return watch.judge(policy, blocking_since, next_check);
  }

  std::optional<Action> action_at(Duration elapsed) {
    const std::optional<Breach> breach = at(elapsed);
    return breach ? std::optional(breach->action) : std::nullopt;
  }

  Policy policy;
  Reading reading;
  Watch watch;
  Time next_check;
};

TEST(Watch, AStatementIsCancelledOnceAndThenItsSessionEnded) {
  Watched session(Setting::StatementTimeout);
  session.reading.statement_start = kStart;
  EXPECT_FALSE(session.at(1s));
  EXPECT_EQ(session.next_check, kStart + 1s + Watch::kGrace);
  EXPECT_EQ(session.action_at(1050ms), Action::Cancel);
  EXPECT_FALSE(session.at(1100ms));
  EXPECT_EQ(session.action_at(1150ms), Action::Terminate);
}

TEST(Watch, APauseBetweenMessagesIsNoPartOfAStatement) {
  Watched session(Setting::StatementTimeout);
  session.reading.wait = Wait::ClientRead;
  EXPECT_FALSE(session.at(0s));
  EXPECT_FALSE(session.at(5s));
  session.reading.wait = Wait::None;
  EXPECT_FALSE(session.at(5100ms));
  EXPECT_TRUE(session.at(6200ms));
}

TEST(Watch, ProgressEndsAStall) {
  Watched session(Setting::IdleInTransactionTimeout);
  session.reading.wait = Wait::ClientWrite;
  EXPECT_FALSE(session.at(0s));
  session.reading.progress += 1;
  EXPECT_FALSE(session.at(900ms));
  EXPECT_FALSE(session.at(1800ms));
  EXPECT_EQ(session.watch.stalled_since(), kStart + 900ms);
  EXPECT_TRUE(session.at(1900ms));
}

TEST(Watch, ABlockerIsTimedFromTheLaterOfItsPauseAndTheWait) {
  Watched session(Setting::IdleBlockerTimeout);
  session.reading.state = State::IdleInTransaction;
  session.reading.idle_since = kStart;
  EXPECT_FALSE(session.at(900ms, kStart - 1min));
  EXPECT_FALSE(session.at(1min));
  EXPECT_FALSE(session.at(61s, kStart + 60500ms));
  EXPECT_TRUE(session.at(61500ms, kStart + 60500ms));
}

TEST(Watch, ObserveReportsEachTransactionOnceAndExemptNever) {
  for (const Baseline baseline : {Baseline::Observe, Baseline::Exempt}) {
    Watched session(Setting::TransactionTimeout, baseline);
    int reports = 0;
    for (int second = 0; second < 20; ++second) {
      session.reading.transaction = second / 10;
      session.reading.step += 1;
      reports += session.at(std::chrono::seconds(second)) ? 1 : 0;
    }
    EXPECT_EQ(reports, baseline == Baseline::Observe ? 2 : 0);
  }
}

TEST(WatchProperty, ATransactionIsNeverEndedEarlyNorMoreThanTwoTicksLate) {
  std::mt19937 random(3);
  Watched session(Setting::TransactionTimeout);
  Duration now{};
  for (int transaction = 1; transaction < 3000; ++transaction) {
    const Duration start = now + std::chrono::milliseconds(random() % 100);
    const Duration end = start + std::chrono::milliseconds(800 + random() % 600);
    session.reading.transaction = transaction;
    session.reading.transaction_start = random() % 2 == 0 ? kStart + start : kNoTime;
    for (now += 100ms; now < end; now += 100ms) {
      const bool ended = session.at(now).has_value();
      ASSERT_TRUE(ended ? now - start >= 1s : now - start < 1200ms) << transaction;
    }
  }
}

}  // namespace
}  // namespace pool_manager::core
