#include "core/sessions/durations.h"

#include <gtest/gtest.h>

#include <random>

namespace pool_manager::core {
namespace {

TEST(DurationsProperty, CountsBracketTheTruthAndAreExactOnAnEdge) {
  std::mt19937 random(6);
  const auto draw = [&] { return Duration(1 + (random() >> (random() % 24))); };
  Durations durations;
  std::vector<Duration> all(3000);
  for (Duration& duration : all) durations.record(duration = draw());
  const auto truth = [&](Duration limit) -> uint64_t {
    return std::count_if(all.begin(), all.end(), [&](Duration one) { return one >= limit; });
  };
  for (int i = 0; i < 300; ++i) {
    const Duration limit = Durations::kShortest + draw();
    ASSERT_LE(durations.reaching(limit).at_least, truth(limit));
    ASSERT_GE(durations.reaching(limit).at_most, truth(limit));
  }
  for (const int64_t edge : Durations::kEdgeMilliseconds) {
    const Duration limit = std::chrono::milliseconds(edge);
    ASSERT_EQ(durations.reaching(limit).at_least, truth(limit));
    ASSERT_EQ(durations.reaching(limit).at_most, truth(limit));
  }
}

}  // namespace
}  // namespace pool_manager::core
