#include <gtest/gtest.h>

#include <queue>
#include <random>

#include "core/latencies.h"
#include "core/sizing/model.h"

namespace pool_manager::core {
namespace {

// An event simulation that shares no arithmetic with the model. A transaction uses a core, waits,
// then takes a lock (if there are any) and waits some more while holding it.
class Simulation {
 public:
  Simulation(const Demand& demand, int cores)
      : demand_(demand), stations_(1 + static_cast<size_t>(demand.locks)) {
    stations_[0].free = cores;
  }

  double throughput(int connections) {
    constexpr int kWarmUp = 2000;
    constexpr int kMeasured = 8000;
    for (int i = 0; i < connections; ++i) enter(0);
    double start = 0;
    while (done_ < kWarmUp + kMeasured) {
      const auto [time, station] = events_.top();
      events_.pop();
      now_ = time;
      if (done_ < kWarmUp) start = now_;
      finish(station);
    }
    return kMeasured / (now_ - start);
  }

 private:
  static constexpr int kDelay = -1;
  struct Station {
    int free = 1;  // below zero, the number of waiters
  };

  [[nodiscard]] double held() const { return demand_.lock_share * demand_.cycle(); }

  void serve(int station) {
    const double mean = station == kDelay ? demand_.delay - held()
                        : station == 0    ? demand_.cpu
                                          : held();
    events_.emplace(now_ + std::gamma_distribution<>(2, mean / 2)(random_), station);
  }

  void enter(int station) {
    if (station == kDelay || stations_[station].free-- > 0) serve(station);
  }

  void finish(int station) {
    if (station != kDelay && ++stations_[station].free <= 0) serve(station);
    if (station == 0) return enter(kDelay);
    if (station == kDelay && stations_.size() > 1) {
      return enter(static_cast<int>(1 + random_() % (stations_.size() - 1)));
    }
    ++done_;
    enter(0);
  }

  using Event = std::pair<double, int>;
  Demand demand_;
  std::vector<Station> stations_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::mt19937 random_{7};
  double now_ = 0;
  int done_ = 0;
};

TEST(QueueingModel, AgreesWithASimulationOnRandomLoads) {
  std::mt19937 random(1);
  const auto between = [&](double low, double high) {
    return low * std::pow(high / low, std::uniform_real_distribution<>()(random));
  };
  for (int round = 0; round < 16; ++round) {
    // So slow that the cost of waking waiters, which is not simulated, does not count.
    Demand demand{between(1, 100), between(1, 100)};
    if (round % 2 == 1) {
      demand.locks = std::floor(between(1, 30));
      demand.lock_share = between(0.1, 0.9) * demand.delay / demand.cycle();
    }
    const int cores = static_cast<int>(between(1, 17));
    Model model(demand, {static_cast<double>(cores), 1});
    for (const double share : {0.5, 0.9}) {
      const int size = static_cast<int>(std::ceil(model.connections_for(share * model.ceiling())));
      EXPECT_NEAR(Simulation(demand, cores).throughput(size) / model.throughput(size), 1, 0.12)
          << "round " << round << ", " << size << " connections";
    }
  }
}

TEST(QueueingModel, WaitersCostMoreWhereLocksAreHeldBriefly) {
  const Model slow({0.001, 0.1, 0, 10, 0.8}, {8, 1});
  const Model quick({0.00001, 0.001, 0, 10, 0.8}, {8, 1});
  EXPECT_LT(quick.ceiling(), 90 * slow.ceiling());
  EXPECT_LT(quick.connections_for(0.9 * quick.ceiling()),
            slow.connections_for(0.9 * slow.ceiling()) / 2);
}

TEST(QueueingModel, OneConnectionRunsOneTransactionAtATime) {
  EXPECT_NEAR(Model({0.001, 0.009}, {8, 1}).throughput(1), 100, 1e-6);
}

TEST(QueueingModel, NamesWhatSetsTheCeiling) {
  EXPECT_EQ(Model({0.001, 0.001}, {2, 1}).bottleneck(), Bottleneck::cpu);
  EXPECT_EQ(Model({0.001, 0.001, 0, 1, 0.5}, {2, 1}).bottleneck(), Bottleneck::locks);
  EXPECT_EQ(Model({0.001, 0.02, 0.02}, {2, 1}).bottleneck(), Bottleneck::disks);
  EXPECT_EQ(Model({0.001, 0.02, 0.02}, {2, 4}).bottleneck(), Bottleneck::cpu);
}

TEST(QueueingModel, ExtremeDemandsStayWithinBounds) {
  for (const Demand& demand : {Demand{}, Demand{0, 1e6}, Demand{1e6, 0}, Demand{1, 1, 1, 1e9, 1}}) {
    Model model(demand, {0.1, 1});
    const double size = model.connections_for(0.9 * model.ceiling());
    EXPECT_TRUE(size > 0 && size <= Model::kLargest) << size;
  }
}

// With 10 busy, Erlang's tables give a waiting share of 0.174 for 14 servers and 0.102 for 15.
TEST(QueueingModel, HeadroomFollowsErlangC) {
  EXPECT_EQ(connections_for_arrivals(10, 0.18), 14);
  EXPECT_EQ(connections_for_arrivals(10, 0.11), 15);
  EXPECT_EQ(connections_for_arrivals(10, 0.10), 16);
}

TEST(Latencies, GiveQuantilesWithinABucketsWidth) {
  Latencies latencies;
  EXPECT_EQ(latencies.quantile(0.5), 0);
  for (int microseconds = 1; microseconds <= 100000; ++microseconds) latencies.add(microseconds);
  latencies.add(-5);
  latencies.add(INT64_MAX);
  for (const double share : {0.001, 0.1, 0.5}) {
    EXPECT_NEAR(latencies.quantile(share), share / 10, share / 100);
  }
}

}  // namespace
}  // namespace pool_manager::core
