#include "core/locks/wait_graph.h"

#include <algorithm>
#include <numeric>

namespace pool_manager::core {
namespace {

constexpr int kModeCount = 10;

uint32_t bit(int mode) { return 1U << static_cast<unsigned>(mode); }

}  // namespace

void WaitGraph::add_lock(std::span<const Holder> holders, std::span<const Request> queue) {
  // For each mode asked for: the holders in its way, and the first requests in its way.
  struct InTheWay {
    bool wanted = false;
    uint32_t conflicts = 0;
    std::vector<int> nodes;
    size_t queued = 0;
  };
  std::array<InTheWay, kModeCount> by_mode;
  for (const Request& request : queue) {
    InTheWay& way = by_mode.at(request.mode);
    if (way.wanted) continue;
    way = {true, request.conflicts, {}, 0};
    for (const Holder& holder : holders) {
      if ((holder.modes & request.conflicts) != 0) way.nodes.push_back(holder.node);
    }
  }

  for (const Request& request : queue) {
    Waiter waiter{request, locks_};
    waiter.first_blocker = blockers_.size();
    for (const int node : by_mode[request.mode].nodes) {
      if (node != request.node) blockers_.push_back(node);
    }
    waiter.blocker_count = blockers_.size() - waiter.first_blocker;
    waiters_.push_back(waiter);
    nodes_ = std::max(nodes_, request.node + 1);

    for (InTheWay& way : by_mode) {
      if ((way.conflicts & bit(request.mode)) != 0 && way.queued < kMaxQueuedBlockers &&
          std::ranges::find(way.nodes, request.node) == way.nodes.end()) {
        way.nodes.push_back(request.node);
        ++way.queued;
      }
    }
  }
  for (const Holder& holder : holders) nodes_ = std::max(nodes_, holder.node + 1);
  ++locks_;
}

void WaitGraph::link() {
  index_by_blocker();
  find_roots();
  visited_.assign(nodes_, 0);
}

void WaitGraph::index_by_blocker() {
  offsets_.assign(nodes_ + 1, 0);
  for (const int node : blockers_) ++offsets_[node + 1];
  std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  std::vector<int> next = offsets_;
  blocked_.resize(blockers_.size());
  for (size_t i = 0; i < waiters_.size(); ++i) {
    for (const int node : blockers_of(waiters_[i])) blocked_[next[node]++] = static_cast<int>(i);
  }
}

std::span<const int> WaitGraph::waiters_on(int node) const {
  return {blocked_.data() + offsets_[node],
          static_cast<size_t>(offsets_[node + 1] - offsets_[node])};
}

// Breadth first, from all blockers that do not wait themselves.
void WaitGraph::find_roots() {
  struct Reached {
    int node;
    int root;
    int depth;
  };
  std::vector<bool> waits(nodes_);
  for (const Waiter& waiter : waiters_) waits[waiter.request.node] = true;
  std::vector<Reached> frontier;
  for (int node = 0; node < nodes_; ++node) {
    if (!waits[node] && !waiters_on(node).empty()) frontier.push_back({node, node, 0});
  }
  for (size_t i = 0; i < frontier.size(); ++i) {
    const Reached from = frontier[i];
    for (const int index : waiters_on(from.node)) {
      Waiter& waiter = waiters_[index];
      if (waiter.root >= 0) continue;
      waiter.root = from.root;
      waiter.depth = from.depth + 1;
      frontier.push_back({waiter.request.node, waiter.root, waiter.depth});
    }
  }
}

WaitGraph::Victims WaitGraph::victims_of(int node) {
  Victims victims;
  if (node >= nodes_ || waiters_on(node).empty()) return victims;
  for (const int index : waiters_on(node)) {
    const Time since = waiters_[index].request.since;
    if (since != kNoTime && (victims.since == kNoTime || since < victims.since)) {
      victims.since = since;
    }
  }
  visited_[node] = ++visit_;
  std::vector<int> pending{node};
  while (!pending.empty()) {
    const int blocker = pending.back();
    pending.pop_back();
    for (const int index : waiters_on(blocker)) {
      const int waiter = waiters_[index].request.node;
      if (visited_[waiter] == visit_) continue;
      visited_[waiter] = visit_;
      ++victims.count;
      pending.push_back(waiter);
    }
  }
  return victims;
}

}  // namespace pool_manager::core
