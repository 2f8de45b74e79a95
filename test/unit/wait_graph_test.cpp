#include "core/locks/wait_graph.h"

#include <gtest/gtest.h>

#include <random>

namespace pool_manager::core {
namespace {

constexpr int kShared = 1;
constexpr int kExclusive = 2;

WaitGraph::Request request(int node, int mode) {
  return {node, mode, mode == kShared ? 4U : 6U, Time(Duration(node + 1))};
}

void add(WaitGraph& graph, const std::vector<WaitGraph::Holder>& holders,
         const std::vector<WaitGraph::Request>& queue) {
  graph.add_lock({holders.data(), holders.size()}, {queue.data(), queue.size()});
}

TEST(WaitGraph, ReadersBehindAWriterHaveTheFirstReaderAsRoot) {
  WaitGraph graph;
  add(graph, {{0, 2U}}, {request(1, kExclusive), request(2, kShared), request(3, kShared)});
  graph.link();
  EXPECT_EQ(graph.waiters()[2].root, 0);
  EXPECT_EQ(graph.waiters()[2].depth, 2);
  EXPECT_EQ(graph.blockers_of(graph.waiters()[2]).size(), 1U);
  EXPECT_EQ(graph.victims_of(0).count, 3);
  EXPECT_EQ(graph.victims_of(0).since, request(1, kExclusive).since);
  EXPECT_EQ(graph.victims_of(3).count, 0);
}

TEST(WaitGraph, ADeadlockHasNoRoot) {
  WaitGraph graph;
  add(graph, {{0, 4U}}, {request(1, kExclusive)});
  add(graph, {{1, 4U}}, {request(0, kExclusive)});
  graph.link();
  EXPECT_EQ(graph.waiters()[0].root, -1);
  EXPECT_EQ(graph.victims_of(0).count, 1);
}

TEST(WaitGraph, ALongQueueStaysLinear) {
  std::vector<WaitGraph::Request> queue;
  for (int node = 1; node <= 1000; ++node) queue.push_back(request(node, kExclusive));
  WaitGraph graph;
  add(graph, {{0, 4U}}, queue);
  graph.link();
  EXPECT_EQ(graph.blockers_of(graph.waiters().back()).size(), 1 + WaitGraph::kMaxQueuedBlockers);
  EXPECT_EQ(graph.victims_of(0).count, 1000);
}

TEST(WaitGraphProperty, RootsAndVictimsAreThoseOfARandomForest) {
  std::mt19937 random(4);
  for (int round = 0; round < 200; ++round) {
    std::vector<int> parent(40, -1);
    WaitGraph graph;
    for (int node = 3; node < 40; ++node) {
      parent[node] = static_cast<int>(random() % node);
      add(graph, {{parent[node], 4U}}, {request(node, kShared)});
    }
    graph.link();
    std::vector<int> victims(40);
    for (const WaitGraph::Waiter& waiter : graph.waiters()) {
      int root = waiter.request.node;
      int depth = 0;
      for (; parent[root] >= 0; ++depth) ++victims[root = parent[root]];
      ASSERT_EQ(std::pair(waiter.root, waiter.depth), std::pair(root, depth));
    }
    for (int node = 0; node < 40; ++node) ASSERT_EQ(graph.victims_of(node).count, victims[node]);
  }
}

}  // namespace
}  // namespace pool_manager::core
