// Who waits for whom. Nodes are small integers: the server's process numbers.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/clock.h"

namespace pool_manager::core {

class WaitGraph {
 public:
  // Sessions queued ahead are listed up to this many, so a long queue stays linear. Holders all
  // are.
  static constexpr size_t kMaxQueuedBlockers = 8;

  struct Holder {
    int node;
    uint32_t modes;  // a bit for each mode held
  };
  struct Request {
    int node;
    int mode;
    uint32_t conflicts;  // a bit for each mode that it cannot share the lock with
    Time since;
  };
  struct Waiter {
    Request request;
    int lock = 0;  // counts the calls of add_lock
    // The nearest blocker that waits for no one, and the steps to it. -1 and 0 in a deadlock.
    int root = -1;
    int depth = 0;
    size_t first_blocker = 0;
    size_t blocker_count = 0;
  };
  struct Victims {
    int count = 0;  // sessions that wait for the node, directly or through others
    Time since;     // when the longest direct wait began
  };

  // `queue` is in the order in which the server will grant.
  void add_lock(std::span<const Holder> holders, std::span<const Request> queue);
  // Call once, after the last add_lock.
  void link();

  [[nodiscard]] const std::vector<Waiter>& waiters() const { return waiters_; }
  [[nodiscard]] std::span<const int> blockers_of(const Waiter& waiter) const {
    return {blockers_.data() + waiter.first_blocker, waiter.blocker_count};
  }
  Victims victims_of(int node);

 private:
  [[nodiscard]] std::span<const int> waiters_on(int node) const;
  void index_by_blocker();
  void find_roots();

  std::vector<Waiter> waiters_;
  std::vector<int> blockers_;
  int locks_ = 0;
  int nodes_ = 0;
  // The waiters on node n are blocked_[offsets_[n]] up to blocked_[offsets_[n + 1]].
  std::vector<int> offsets_;
  std::vector<int> blocked_;
  std::vector<int> visited_;
  int visit_ = 0;
};

}  // namespace pool_manager::core
