#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "core/pooler/planner.h"
#include "core/pooler/saturation.h"

namespace pool_manager::core::pooler {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Oid kApp = 10;
constexpr Oid kJobs = 11;
constexpr Oid kGroup = 12;
constexpr Oid kShop = 1;

class PoolerPlanner : public testing::Test {
 protected:
  PoolerPlanner() {
    catalog_.databases[kShop] = {"shop", true};
    catalog_.roles[kApp] = {"app", false, true};
    catalog_.roles[kJobs] = {"jobs", false, true};
    catalog_.roles[kGroup] = {"web", false, false};
    set(kApp, Setting::PoolMode, static_cast<int>(PoolMode::Transaction));
  }

  // Replaces a setting, where Settings::set keeps the stricter one.
  void set(Oid role, Setting setting, int value) {
    given_[role][setting] = value;
    Settings& settings = catalog_.settings[{role, kAny}] = {};
    for (const auto& [name, amount] : given_[role]) settings.set(name, amount);
    adopt();
  }
  void adopt() {
    planner_.adopt(build_roster(catalog_, scopes_to_pool(catalog_), rights_, {800, 900}), 1, 5);
  }
  [[nodiscard]] const Pool& pool(size_t index = 0) const {
    return planner_.roster().pools.at(index);
  }

  // One second in which every pool is full, with this many clients waiting.
  void second(std::optional<int> recommended, int waiting, bool may_resize = true) {
    Observations seen;
    for (const Pool& each : planner_.roster().pools) {
      seen[each.scope()] = {each.size + waiting,
                            waiting,
                            each.size,
                            each.size,
                            0,
                            recommended,
                            "why",
                            true,
                            requests_,
                            pooler_saturated_,
                            rate_,
                            100,
                            holders_,
                            fills_its_locks_};
    }
    planner_.observe(now_ += std::chrono::seconds(1), seen, may_resize, direct_);
  }
  // The sizes that the first pool goes through.
  std::vector<int> run(int seconds, std::optional<int> recommended, int waiting) {
    std::vector<int> sizes{pool().size};
    for (int i = 0; i < seconds; ++i) {
      second(recommended, waiting);
      if (pool().size != sizes.back()) sizes.push_back(pool().size);
    }
    return sizes;
  }

  Catalog catalog_;
  Rights rights_;
  std::map<Oid, std::map<Setting, int>> given_;
  Planner planner_;
  Holders holders_;
  int direct_ = 0;
  double rate_ = 0;
  double requests_ = 0;
  bool pooler_saturated_ = false;
  bool fills_its_locks_ = false;
  Clock::time_point now_;
};

TEST_F(PoolerPlanner, GrowsInBoundedStepsAndSaysWhy) {
  EXPECT_THAT(run(15, 150, 300), ElementsAre(5, 10, 20, 40, 80, 150));
  const std::vector<Resize> resizes = planner_.take_resizes();
  ASSERT_EQ(resizes.size(), 5);
  EXPECT_EQ(resizes[0].detail, "from 5 to 10: 300 clients are waiting; why");
}

TEST_F(PoolerPlanner, GrowsOnlyForAQueueThatLasts) {
  EXPECT_THAT(run(60, 150, 0), ElementsAre(5));
  second(150, 10);
  EXPECT_THAT(run(60, 150, 0), ElementsAre(5));
}

TEST_F(PoolerPlanner, AddsNoWaitersToLocksThatAreFull) {
  fills_its_locks_ = true;
  EXPECT_THAT(run(60, 7, 500), ElementsAre(5));
  fills_its_locks_ = false;
  EXPECT_THAT(run(60, 7, 500), ElementsAre(5, 7));
  fills_its_locks_ = true;
  EXPECT_THAT(run(60, 7, 500), ElementsAre(7));
  EXPECT_THAT(run(60, 4, 500), ElementsAre(7, 4));
}

TEST_F(PoolerPlanner, AQueueAloneGrowsAPoolOnlySoFar) {
  EXPECT_THAT(run(60, std::nullopt, 500), ElementsAre(5, 10, 20));
  EXPECT_THAT(run(10, 20, 500), ElementsAre(20));
}

TEST_F(PoolerPlanner, ShrinksSlowlyAndClosesTheSurplus) {
  run(15, 40, 100);
  EXPECT_THAT(run(14, 3, 100), ElementsAre(40));
  EXPECT_THAT(run(60, 3, 100), ElementsAre(40, 26, 17, 11, 7, 4));
  EXPECT_TRUE(planner_.epochs().empty());
  set(kApp, Setting::PoolSize, 2);
  for (int i = 0; i < 2; ++i) {
    planner_.observe(now_, {{pool().scope(), {100, 96, 4, 4, 0, 3, ""}}}, true);
  }
  EXPECT_EQ(planner_.epochs().count("shop"), 1);
}

TEST_F(PoolerPlanner, ALoadThatComesEveryMinuteFindsItsConnectionsOpen) {
  run(15, 40, 100);
  const auto rest = [this](int seconds) {
    for (int i = 0; i < seconds; ++i) {
      planner_.observe(now_ += std::chrono::seconds(1),
                       {{pool().scope(), {0, 0, pool().size, 0, 0, {}, ""}}}, true);
    }
    return pool().size;
  };
  for (int minute = 0; minute < 10; ++minute) {
    ASSERT_EQ(rest(55), 40);
    run(5, 40, 100);
  }
  EXPECT_EQ(rest(125), 26);
  EXPECT_EQ(rest(300), 5);
}

TEST_F(PoolerPlanner, AQuietPoolSoonGivesWayIfThatHelpsAnother) {
  run(30, 400, 5000);
  set(kJobs, Setting::PoolMode, static_cast<int>(PoolMode::Transaction));
  set(kJobs, Setting::MaxSlots, 50);
  for (int i = 0; i < 150; ++i) {
    if (i == 60) {
      EXPECT_EQ(pool(0).size, 400);
      set(kJobs, Setting::MaxSlots, 1000);
    }
    const int size = pool(1).size;
    planner_.observe(now_ += std::chrono::seconds(1),
                     {{pool(0).scope(), {0, 0, pool(0).size, 0, 0, {}, ""}},
                      {pool(1).scope(), {5000, 4000, size, size, 0, 700, "why"}}},
                     true);
  }
  EXPECT_EQ(pool(1).size, 700);
}

TEST_F(PoolerPlanner, ASaturatedPoolerStopsOnlyThePoolsThatLoadIt) {
  pooler_saturated_ = true;
  requests_ = 400;
  EXPECT_THAT(run(4, 500, 1000), ElementsAre(5, 10, 20));
  requests_ = 40000;
  EXPECT_THAT(run(60, 500, 1000), ElementsAre(20));
  pooler_saturated_ = false;
  EXPECT_THAT(run(2, 500, 1000), ElementsAre(20, 40));
}

TEST_F(PoolerPlanner, OpenTransactionsDoNotTakeTheConnectionsOfTheRest) {
  for (int i = 0; i < 30; ++i) holders_.add_resting(0.5);
  EXPECT_THAT(run(60, 4, 50), ElementsAre(5));
  for (int i = 0; i < 30; ++i) holders_.add_resting(2);
  EXPECT_THAT(run(600, 4, 50), ElementsAre(5, 9, 13, 19, 28, 42));
  EXPECT_THAT(run(600, std::nullopt, 50), ElementsAre(42));
}

TEST_F(PoolerPlanner, LongQueriesAddOnlyAFewConnections) {
  for (int i = 0; i < 100; ++i) holders_.add_running(30);
  EXPECT_THAT(run(600, 3, 500), ElementsAre(5, 8));
}

TEST_F(PoolerPlanner, OnlyASlowMinorityOfLockWaitersGetsConnectionsOfItsOwn) {
  const auto size_with = [this](double age, double rate) {
    holders_ = {};
    for (int i = 0; i < 30; ++i) holders_.add_blocked(age);
    rate_ = rate;
    return run(600, 4, 50).back();
  };
  EXPECT_EQ(size_with(0.01, 10000), 5);  // a hot row that changes hands all the time
  EXPECT_EQ(size_with(1.5, 10), 5);      // a slow one that every transaction needs
  EXPECT_EQ(size_with(1.5, 400), 130);
}

TEST_F(PoolerPlanner, DirectSessionsStopGrowthButDriveNoPoolOut) {
  direct_ = 300;
  EXPECT_EQ(run(60, 5000, 5000).back(), 500);
  direct_ = 390;
  EXPECT_THAT(run(60, 5000, 5000), ElementsAre(500));
  direct_ = 100;
  EXPECT_EQ(run(60, 5000, 5000).back(), 700);
}

TEST_F(PoolerPlanner, AutomaticPoolsLeaveSomeOfTheUnreservedSlotsFree) {
  set(kJobs, Setting::ReservedSlots, 450);
  EXPECT_EQ(run(60, 5000, 5000).back(), 400);
}

// Each pool opens connections at once, and closes them three samples after it is told to.
TEST_F(PoolerPlanner, ConnectionsChangeHandsOnlyOnceTheyAreClosed) {
  run(30, 5000, 5000);
  set(kJobs, Setting::PoolMode, static_cast<int>(PoolMode::Transaction));
  planner_.take_resizes();
  std::vector<int> told(3, 800);
  for (int i = 0; i < 90; ++i) {
    told.push_back(pool(0).size);
    const int first = *std::max_element(told.end() - 3, told.end());
    const int second = pool(1).size;
    ASSERT_LE(first + second, 805);
    planner_.observe(now_ += std::chrono::seconds(1),
                     {{pool(0).scope(), {5000, 4000, first, first, 0, 5000, "why"}},
                      {pool(1).scope(), {5000, 4000, second, second, 0, 5000, "why"}}},
                     true);
  }
  EXPECT_EQ(pool(1).size, 400);
  for (const Resize& resize : planner_.take_resizes()) {
    const bool by_itself = resize.role == "jobs" && !resize.detail.starts_with("from 1 ");
    EXPECT_THAT(resize.detail, HasSubstr(by_itself ? "clients are waiting" : "its share"));
  }
}

TEST(PoolerSaturation, BeginsAtNineTenthsOfACoreAndEndsBelowEight) {
  Saturation saturation;
  Clock::time_point now;
  Clock::duration used = std::chrono::hours(1);
  const auto run = [&](int seconds, int percent) {
    for (int i = 0; i < 10 * seconds; ++i) {
      saturation.note(now += std::chrono::milliseconds(100),
                      used += std::chrono::milliseconds(percent));
    }
    return std::pair(saturation.is_full(), saturation.has_lasted());
  };
  EXPECT_EQ(run(30, 85), std::pair(false, false));
  EXPECT_EQ(run(3, 95), std::pair(true, false));
  EXPECT_EQ(run(10, 85), std::pair(true, true));
  EXPECT_EQ(run(2, 75), std::pair(false, false));
}

TEST_F(PoolerPlanner, KeepsItsSizeOverAShortPause) {
  run(15, 40, 100);
  planner_.observe(now_ += std::chrono::seconds(5), {}, true);
  EXPECT_EQ(pool().size, 40);
  planner_.observe(now_ += Planner::kUnusedAfter, {}, true);
  EXPECT_EQ(pool().size, 5);
}

TEST_F(PoolerPlanner, SessionPoolsFollowTheirClients) {
  set(kApp, Setting::PoolMode, static_cast<int>(PoolMode::Session));
  EXPECT_EQ(pool().size, 20);
  EXPECT_THAT(run(2, 3, 12), ElementsAre(20, 40));
}

TEST_F(PoolerPlanner, StandsStillWhenDisabledOrFixed) {
  for (int i = 0; i < 10; ++i) second(100, 100, false);
  EXPECT_EQ(pool().size, 5);
  set(kApp, Setting::PoolSize, 7);
  EXPECT_THAT(run(60, 100, 100), ElementsAre(7));
  EXPECT_EQ(pool().reserve, 0);
  EXPECT_EQ(planner_.take_resizes().at(0).detail, "from 5 to 7: pool_size was set to 7");
}

TEST_F(PoolerPlanner, NoiseInTheRecommendationDoesNotMakeItSwing) {
  std::mt19937 random(1);
  for (int i = 0; i < 3600; ++i) second(40 + static_cast<int>(random() % 41), 100);
  EXPECT_LE(planner_.take_resizes().size(), 7);
  EXPECT_GE(pool().size, 70);
}

TEST_F(PoolerPlanner, ARecommendationThatContradictsEachSizeIsFollowedLessAndLess) {
  for (int i = 0; i < 3600; ++i) second(pool().size < 30 ? 30 : 20, 100);
  EXPECT_LE(planner_.take_resizes().size(), 20);
}

TEST_F(PoolerPlanner, PoolsShareTheBudgetEvenlyAndSettle) {
  run(30, 5000, 5000);
  EXPECT_EQ(pool().size + pool().reserve, 800);
  set(kJobs, Setting::PoolMode, static_cast<int>(PoolMode::Transaction));
  run(30, 5000, 5000);
  EXPECT_THAT(run(300, 5000, 5000), ElementsAre(400));
  EXPECT_EQ(pool(1).size, 400);
}

TEST_F(PoolerPlanner, StaysOutsideOthersReservationsButUsesItsOwn) {
  set(kApp, Setting::PoolSize, 1000);
  set(kJobs, Setting::ReservedSlots, 500);
  EXPECT_EQ(pool().size, 400);
  set(kApp, Setting::ReservedSlots, 300);
  EXPECT_EQ(pool().size, 400);
  ASSERT_EQ(planner_.problems().size(), 1);
  EXPECT_THAT(planner_.problems()[0].detail, HasSubstr("reserved for other roles"));
}

TEST_F(PoolerPlanner, KeepsToCapsAndConnectionLimits) {
  catalog_.direct_groups[kApp] = catalog_.direct_groups[kJobs] = {kGroup};
  set(kGroup, Setting::PoolMode, static_cast<int>(PoolMode::Transaction));
  set(kGroup, Setting::MaxSlots, 30);
  rights_.connection_limits[{kJobs, kAny}] = 4;
  set(kGroup, Setting::PoolSize, 100);
  EXPECT_EQ(pool(0).size, 26);
  EXPECT_EQ(pool(1).size, 4);
}

TEST_F(PoolerPlanner, ReplacesConnectionsWhenAModeOrARoleChanges) {
  set(kApp, Setting::PoolSize, 9);
  EXPECT_TRUE(planner_.epochs().empty());
  set(kApp, Setting::PoolMode, static_cast<int>(PoolMode::Session));
  const int epoch = planner_.epochs().at("shop");
  set(kJobs, Setting::PoolMode, static_cast<int>(PoolMode::Session));
  EXPECT_EQ(planner_.epochs().at("shop"), epoch);
  catalog_.roles[kApp].can_login = false;
  adopt();
  EXPECT_GT(planner_.epochs().at("shop"), epoch);
  EXPECT_EQ(pool().role->name, "jobs");
}

TEST_F(PoolerPlanner, TimeoutsFollowTheRoles) {
  EXPECT_EQ(planner_.roster().options.at("query_wait_timeout"), "30.000");
  set(kApp, Setting::QueueTimeout, 1050);
  set(kApp, Setting::IdleSessionTimeout, 60000);
  EXPECT_EQ(planner_.roster().options.at("query_wait_timeout"), "1.050");
  EXPECT_EQ(planner_.roster().options.at("server_idle_timeout"), "30.000");
  EXPECT_TRUE(planner_.roster().problems.empty());
  set(kJobs, Setting::PoolMode, static_cast<int>(PoolMode::Session));
  EXPECT_EQ(planner_.roster().options.at("query_wait_timeout"), "30.000");
  EXPECT_EQ(planner_.roster().problems.at(0).code, "pooler_queue_timeout");
}

TEST(PoolerFit, RandomPoolsNeverExceedTheBudgetNorWasteIt) {
  std::mt19937 random(2);
  std::vector<Role> roles(6);
  for (size_t i = 0; i < roles.size(); ++i) roles[i].oid = i + 1;
  for (int round = 0; round < 300; ++round) {
    const int processes = 1 + static_cast<int>(random() % 3);
    const int budget = 54 + static_cast<int>(random() % 300);
    std::vector<Pool> pools;
    pools.reserve(3 * roles.size());
    for (size_t i = 0; i < 3 * roles.size(); ++i) {
      pools.push_back({static_cast<Oid>(i % 3), "db", &roles[i / 3], PoolMode::Transaction,
                       random() % 3 == 0, random() % 2 == 0, 1 + static_cast<int>(random() % 60)});
    }
    fit_pools(pools, {{"budget", {budget, [](const Pool&) { return true; }}}}, processes);
    std::map<Oid, std::pair<int, int>> held;  // in use, and largest
    bool denied = false;
    for (const Pool& pool : pools) {
      ASSERT_GE(pool.size, processes);
      ASSERT_LE(pool.size, std::max(pool.wanted, processes));
      auto& [in_use, largest] = held[pool.role->oid];
      in_use += pool.in_use ? pool.size + pool.reserve : 0;
      largest = std::max(largest, pool.size);
      denied |= pool.in_use && pool.size < pool.wanted;
    }
    int total = 0;
    for (const auto& [role, sizes] : held) total += sizes.first > 0 ? sizes.first : sizes.second;
    ASSERT_TRUE(denied ? total == budget : total <= budget) << round;
  }
}

}  // namespace
}  // namespace pool_manager::core::pooler
