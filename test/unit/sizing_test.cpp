#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <random>

#include "core/sizing/cores.h"
#include "core/sizing/reason.h"
#include "core/sizing/recommend.h"

namespace pool_manager::core {
namespace {

using M = Measure;
using testing::AllOf;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

constexpr std::int64_t kStart = 1'800'000'000;
constexpr std::int64_t kDay = 86400;

// One second of remote clients whose transactions are two requests with `think` between them.
// What is left of each connection's time is spent idle, or else waiting for a core.
Load second_of(double sessions, double rate, double cpu, double think, bool idle) {
  const double turnaround = 50e-6;
  const double left = std::max(sessions / rate - cpu - think - turnaround, 0.0);
  const double run_queue = idle ? 0 : left;
  Load load;
  load[M::seconds] = 1;
  load[M::sessions] = sessions;
  load[M::transactions] = load[M::profiled] = rate;
  load[M::round_trips] = 2 * rate;
  load[M::wakeups] = 1000 * rate;
  load[M::cpu] = cpu * rate;
  load[M::run_queue] = run_queue * rate;
  load[M::in_server] = (cpu + run_queue) * rate;
  load[M::in_client] = load[M::pause_time] = think * rate;
  load[M::pause_count] = rate;
  load[M::hold] = load[M::busy] = load[M::in_server] + load[M::in_client];
  load[M::between] = (turnaround + (idle ? left : 0)) * rate;
  load[M::quick_between] = turnaround * rate;
  return load;
}

PoolInput pool_of(const Load& load, std::uint32_t role = 10) {
  return {{role, 1}, Evidence{{kStart, load}, 10, kStart}, {{{role, kAny}}}};
}

ServerCapacity two_cores(int max_connections = 1000) {
  return {{2, 1}, "online CPUs", max_connections, max_connections - 3};
}

Sizing size_of(const Load& load, const ServerCapacity& server = two_cores()) {
  return size_pools({pool_of(load)}, server).front();
}

TEST(Sizing, DoesNotEndorseAnOverload) {
  const auto sizing = size_of(second_of(800, 500, 0.004, 0, false));
  EXPECT_THAT(sizing.size, AllOf(Ge(2), Le(4)));
  EXPECT_STREQ(bottleneck_of(sizing), "CPU");
  EXPECT_THAT(reason_for(sizing, two_cores(), 1),
              AllOf(HasSubstr("500 transactions/s x 1.6 s"), HasSubstr("waiting for a core 100%")));
}

// 2 cores / 0.2 ms allow 10,000 transactions/s, of which 90% need 9,000 x 10.2 ms = 92 connections.
TEST(Sizing, OverlapsClientTimeFromEitherSide) {
  const auto starved = size_of(second_of(5, 488, 0.0002, 0.01, false));
  const auto overloaded = size_of(second_of(800, 10000, 0.0002, 0.01, false));
  EXPECT_THAT(starved.size, AllOf(Ge(92), Le(184)));
  EXPECT_THAT(overloaded.size, AllOf(Ge(92), Le(184)));
  EXPECT_FALSE(overloaded.starved());
  EXPECT_THAT(reason_for(starved, two_cores(), 1),
              AllOf(HasSubstr("starved"), HasSubstr("Move client work out of transactions")));
}

// The same 300 connections and 48 ms of pauses, from a local client on a saturated machine.
TEST(Sizing, TellsALateClientFromOneThatWorks) {
  const auto size_with = [](std::array<double, 3> pauses) {
    auto load = second_of(300, 4000, 0.0005, 0.048, true);
    load[M::local] = load[M::profiled];
    load[M::round_trips] = 4 * load[M::profiled];
    load[M::machine_busy] = 1;
    for (int place = 0; place < 3; ++place) {
      load[at_place(M::pause_time, place)] = pauses[place] * load[M::profiled];
      load[at_place(M::pause_count, place)] = load[M::profiled];
    }
    return size_of(load).size;
  };
  EXPECT_LE(size_with({0.016, 0.016, 0.016}), 5);
  EXPECT_THAT(size_with({0.010, 0.028, 0.010}), AllOf(Ge(80), Le(160)));
}

TEST(Sizing, FollowsTheRateWhenConnectionsAreToSpare) {
  const auto sizing = size_of(second_of(200, 2000, 0.0002, 0.0048, true));
  EXPECT_THAT(sizing.size, AllOf(Ge(13), Le(18)));
  EXPECT_STREQ(bottleneck_of(sizing), "demand");
}

// 55 connections, a quarter of the time unused, whose transactions wait for a 2.6 ms flush.
TEST(Sizing, TellsSessionsThatLeaveAFlushTogetherFromSpareOnes) {
  const auto starved_at = [](double machine_busy) {
    auto load = second_of(55, 15000, 0.00008, 0, true);
    load[M::commit] = load[M::quick_commit] = load[M::slow_commit] = 0.0026 * 15000;
    load[M::in_server] = load[M::hold] = load[M::busy] = load[M::in_server] + load[M::commit];
    load[M::between] -= load[M::commit];
    load[M::machine_busy] = machine_busy;
    return size_of(load).starved();
  };
  EXPECT_TRUE(starved_at(0.6));
  EXPECT_FALSE(starved_at(0.1));
}

// Arrivals at 1,000 a second join a flush that comes every 10 ms, so each connection can commit
// only 100 times a second, although the luckiest commits take 1 ms.
TEST(Sizing, CarriesTheRateWhenCommitsShareASlowFlush) {
  auto load = second_of(40, 1000, 0.0001, 0, true);
  load[M::commit] = 0.0055 * 1000;
  load[M::quick_commit] = 0.001 * 1000;
  load[M::slow_commit] = 0.0095 * 1000;
  load[M::in_server] = load[M::hold] = load[M::busy] = load[M::in_server] + load[M::commit];
  load[M::between] -= load[M::commit];
  EXPECT_THAT(size_of(load).size, AllOf(Ge(11), Le(20)));
}

TEST(Sizing, OneHotRowNeedsFewConnectionsHoweverLongItIsHeld) {
  auto load = second_of(100, 98, 0.0002, 0.01, false);
  load[M::run_queue] = load[M::wakeups] = 0;
  load[M::lock_waiters] = 99;
  load[M::contended_locks] = 1;
  EXPECT_EQ(size_of(load).size, 2);
  EXPECT_STREQ(bottleneck_of(size_of(load)), "locks");
}

TEST(Sizing, APoolersQueueSaysHowMuchIsWanted) {
  auto load = second_of(5, 488, 0.0002, 0.01, false);
  load[M::pooler_seconds] = 1;
  EXPECT_FALSE(size_of(load).starved());
  EXPECT_LE(size_of(load).size, 10);
  load[M::pooler_waiters] = 25;
  EXPECT_TRUE(size_of(load).starved());
  EXPECT_THAT(size_of(load).size, AllOf(Ge(30), Le(45)));
}

// A full pool behind a pooler, whose transactions have three pauses. Once the two cores are full,
// what is left of each connection's time is spent in seven equal passes through the pooler: two
// for each pause, and one to the next transaction.
Load pooled_second(double sessions, double cpu, const std::array<double, 3>& think,
                   double machine_busy) {
  const double unhindered = cpu + think[0] + think[1] + think[2] + 7 * 25e-6;
  const double rate = std::min(sessions / unhindered, 2 / cpu);
  const double pass = 25e-6 + (sessions / rate - unhindered) / 7;
  Load load;
  load[M::seconds] = load[M::pooler_seconds] = 1;
  load[M::pooler_waiters] = 5000;
  load[M::sessions] = sessions;
  load[M::transactions] = load[M::profiled] = load[M::local] = rate;
  load[M::round_trips] = load[M::wakeups] = 4 * rate;
  load[M::in_server] = load[M::cpu] = cpu * rate;
  for (int place = 0; place < 3; ++place) {
    load[M::in_client] += load[at_place(M::pause_time, place)] = (think[place] + 2 * pass) * rate;
    load[at_place(M::pause_count, place)] = rate;
  }
  load[M::hold] = load[M::busy] = load[M::in_server] + load[M::in_client];
  load[M::between] = load[M::quick_between] = pass * rate;
  load[M::machine_busy] = machine_busy * rate * cpu / 2;
  return load;
}

// On a machine of its own, and under a quota on one that never looks full.
TEST(Sizing, BehindAPoolerFollowingTheAdviceFillsTheCoresAndStops) {
  std::mt19937 random(5);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  for (int round = 0; round < 100; ++round) {
    const double cpu = between(0.0002, 0.002);
    const double pause = between(0, 0.02);
    const std::array think{round % 2 * pause, pause, round % 2 * pause};
    const double machine_busy = round % 4 < 2 ? 1 : 0.1;
    int size = 5;
    for (int step = 0; step < 30; ++step) {
      const Load load = pooled_second(size, cpu, think, machine_busy);
      size = std::clamp(size_of(load, two_cores(10000)).size, size, 2 * size);
    }
    const double filling = 2 / cpu * (cpu + think[0] + think[1] + think[2]);
    ASSERT_THAT(size, AllOf(Ge(0.9 * filling), Le(2 * filling + 2 / cpu * 0.005))) << round;
  }
}

TEST(Sizing, BehindAPoolerAnOversizedPoolIsNotEndorsed) {
  EXPECT_THAT(size_of(pooled_second(600, 0.0002, {0, 0.01, 0}, 1)).size, AllOf(Ge(100), Le(200)));
}

// Five busy connections, of which half wait for one row.
TEST(Sizing, TellsWhenAPoolFillsItsLocks) {
  auto load = second_of(5, 1000, 0.0005, 0.002, false);
  load[M::run_queue] = load[M::wakeups] = 0;
  load[M::lock_waiters] = 2.5;
  load[M::contended_locks] = 0.7;
  EXPECT_TRUE(size_of(load).fills_its_locks());
  load[M::lock_waiters] = 0.6;
  load[M::contended_locks] = 0.5;
  EXPECT_FALSE(size_of(load).fills_its_locks());
  EXPECT_FALSE(size_of(second_of(800, 500, 0.004, 0, false)).fills_its_locks());
}

// The same full pool, at work for one second in four.
TEST(Sizing, BehindAPoolerABurstIsJudgedByItsOwnRate) {
  Load burst = pooled_second(160, 0.0002, {0, 0.01, 0}, 1);
  burst[M::seconds] = burst[M::pooler_seconds] = 4;
  burst[M::sessions] *= 4;
  EXPECT_THAT(size_of(burst).size, AllOf(Ge(100), Le(175)));
  const auto sizes = size_pools(
      {pool_of(burst, 10), pool_of(pooled_second(160, 0.0002, {0, 0.01, 0}, 1), 11)}, two_cores());
  EXPECT_NEAR(sizes[1].cores, 1.5, 0.01);
}

TEST(Sizing, BusyPoolsShareTheCoresAndAQuietOneTakesLittle) {
  const auto busy = second_of(5, 488, 0.0002, 0.01, false);
  const auto sizes = size_pools(
      {pool_of(busy, 10), pool_of(busy, 11), pool_of(second_of(9, 100, 0.002, 0, true), 12)},
      two_cores());
  EXPECT_NEAR(sizes[0].cores, 0.9, 1e-6);
  EXPECT_LT(sizes[0].size, 0.6 * size_of(busy).size);
  EXPECT_EQ(sizes[2].size, 2);
}

TEST(Sizing, ANightlyBatchTakesLittleFromTheDaysPeak) {
  const auto busy = second_of(5, 488, 0.0002, 0.01, false);
  auto batch = pool_of(busy, 11);
  batch.evidence = {{kStart - kDay / 2, busy}, 1800, kStart - 3 * kDay};
  EXPECT_GT(size_pools({pool_of(busy), batch}, two_cores())[0].cores, 1.9);
}

TEST(Sizing, SaysWhenThereIsAConnectionPerRequest) {
  auto load = second_of(1, 300, 0.001, 0, true);
  load[M::logins] = 300;
  EXPECT_THAT(reason_for(size_of(load), two_cores(), 1), HasSubstr("connection per request"));
}

TEST(Sizing, NeverExceedsBudgetReservationsOrLimits) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  for (int round = 0; round < 200; ++round) {
    auto server = two_cores(100 + up_to(200));
    std::vector<PoolInput> pools;
    for (int i = up_to(5); i >= 0; --i) {
      const double think = 0.001 * (1 + up_to(50));
      pools.push_back(pool_of(second_of(4, 4 / (think + 0.0003), 0.0002, think, false), 10 + i));
      Quota& quota = pools.back().quotas.front();
      server.unreserved -= quota.reserved = up_to(10);
      quota.max_slots = up_to(3) == 0 ? 1 + up_to(30) : 1000;
    }
    server.unreserved -= up_to(25);
    const auto sizes = size_pools(pools, server);
    int total = 0;
    int outside_reservations = 0;
    for (size_t i = 0; i < pools.size(); ++i) {
      ASSERT_THAT(sizes[i].size, AllOf(Ge(1), Le(pools[i].quotas[0].max_slots)));
      total += sizes[i].size;
      outside_reservations += std::max(sizes[i].size - pools[i].quotas[0].reserved, 0);
      const int instances = 1 + up_to(40);
      const auto split = split_among(sizes[i], instances);
      ASSERT_LE(split.total, sizes[i].allowed);
      ASSERT_TRUE(split.needs_pooler || split.per_instance * instances == split.total);
    }
    ASSERT_LE(total, 0.8 * server.max_connections) << "round " << round;
    ASSERT_LE(outside_reservations, server.unreserved) << "round " << round;
  }
}

TEST(Sizing, TooManyInstancesNeedAPooler) {
  const auto server = two_cores(100);
  const auto sizing = size_plan({2000, 0.005, std::nullopt}, server);
  EXPECT_EQ(sizing.size, 16);
  EXPECT_EQ(split_among(sizing, 5).per_instance, 4);
  EXPECT_THAT(reason_for_plan(sizing, server, 200), HasSubstr("A pooler is needed"));
}

TEST(Sizing, APlanBeyondTheCoresIsCalledUnreachable) {
  const auto sizing = size_plan({2000, 0.005, 0.005}, two_cores());
  EXPECT_LE(sizing.size, 4);
  EXPECT_THAT(reason_for_plan(sizing, two_cores(), 1), HasSubstr("No pool size reaches"));
}

TEST(Sizing, UsesAContainersQuotaOnALargeHostAndSaysSo) {
  const Cores cores = detect_cores(64, 64, [](const std::string& path) {
    if (path == "/proc/self/mountinfo") return "3 2 0:2 / /cg rw - cgroup2 cgroup2 rw";
    return path == "/cg/cpu.max" ? "200000 100000" : "";
  });
  const ServerCapacity server{{cores.count, 1}, cores.source, 1000, 997};
  const auto sizing = size_of(second_of(128, 500, 0.004, 0, false), server);
  EXPECT_LE(sizing.size, 4);
  EXPECT_THAT(reason_for(sizing, server, 1), HasSubstr("2 cores (cgroup quota in /cg/cpu.max)"));
}

class PeaksTest : public testing::Test {
 protected:
  void run(int seconds, const Load& sample) {
    for (int i = 0; i < seconds; ++i) peaks_.add(++now_, sample);
  }
  [[nodiscard]] double peak_rate() const {
    return peaks_.evidence(now_ - 7 * kDay).value().peak.load.per(M::transactions, M::seconds);
  }

  PoolPeaks peaks_{};
  std::int64_t now_ = kStart;
};

TEST_F(PeaksTest, NeedSomeSecondsOfTraffic) {
  run(2, second_of(10, 500, 0.001, 0, true));
  EXPECT_FALSE(peaks_.evidence(0));
  run(8, second_of(10, 500, 0.001, 0, true));
  EXPECT_EQ(peak_rate(), 500);
}

TEST_F(PeaksTest, RememberTheWeeklyPeakAndThenForgetIt) {
  run(40, second_of(10, 900, 0.001, 0, true));
  for (int day = 1; day <= 9; ++day) {
    now_ += kDay - 100;
    run(40, second_of(10, 100, 0.001, 0, true));
    EXPECT_EQ(peak_rate(), day <= 7 ? 900 : 100) << "day " << day;
  }
  EXPECT_NEAR(peaks_.recent(now_).value().peak.load.per(M::transactions, M::seconds), 100, 1);
}

TEST_F(PeaksTest, DoNotMixAPoolBeforeAndAfterItsResize) {
  run(8, second_of(2, 195, 0.0002, 0.01, false));
  run(8, second_of(50, 1000, 0.0002, 0.01, true));
  EXPECT_EQ(peak_rate(), 1000);
}

TEST_F(PeaksTest, IdleTimeAroundABurstDoesNotHideStarvation) {
  Load idle;
  idle[M::seconds] = 1;
  idle[M::sessions] = 5;
  run(30, idle);
  run(1, second_of(5, 100, 0.0002, 0.01, true));
  run(7, second_of(5, 488, 0.0002, 0.01, false));
  run(1, second_of(5, 100, 0.0002, 0.01, true));
  run(30, idle);
  EXPECT_TRUE(size_of(peaks_.evidence(0).value().peak.load).starved());
}

TEST_F(PeaksTest, OneForgottenTransactionIsNoPeak) {
  auto late = second_of(10, 100, 0.001, 0, true);
  late[M::hold] += 3600;
  late[M::in_client] += 3600;
  run(20, second_of(10, 100, 0.001, 0, true));
  run(1, late);
  run(20, second_of(10, 100, 0.001, 0, true));
  EXPECT_LE(size_of(peaks_.evidence(0).value().peak.load).size, 4);
}

TEST(Peaks, AFullTableKeepsThePoolsThatHaveTraffic) {
  const auto peaks = std::make_unique<Peaks>();
  const auto sample = second_of(10, 100, 0.001, 0, true);
  for (std::uint32_t second = 0; second < 1000; ++second) {
    peaks->add({10, 1}, kStart + second, sample);
    peaks->add({100 + second, 1}, kStart + second, sample);
  }
  EXPECT_EQ(peaks->end() - peaks->begin(), Peaks::kPools);
  EXPECT_EQ(peaks->begin()->peaks.evidence(0).value().observed, 1000);
}

}  // namespace
}  // namespace pool_manager::core
