#include "queue/places.h"

#include "policy/publish.h"
#include "sessions/login.h"
#include "sessions/pools.h"
#include "sessions/registry.h"
#include "settings.h"

extern "C" {
#include "storage/latch.h"
}

namespace pool_manager {
namespace {

using core::kNone;

core::Line* lines = nullptr;
core::Seat* seats = nullptr;

// The spare lines keep the statistics of queues that have no session at the moment.
size_t line_count() { return MaxConnections + settings::max_pools; }

// Needs both locks.
void follow_policy(int slot) {
  const Identity& session = identities[slot];
  const bool was_waiting = queues.seat(slot).standing != core::Standing::Outside;
  const int timeout = session.policy[core::Setting::QueueTimeout].amount;
  const bool retimed = timeout != queue_members[slot].timeout.get();
  queue_members[slot].timeout.set(timeout);
  const bool moved = queues.assign(slot, session.policy.enabled
                                             ? core::queue_limit(session.policy, session.scope.role)
                                             : std::nullopt);
  if (moved) count_if_running(slot);
  if (was_waiting && (moved || retimed)) wake_session(slot);
}

void follow_policies(const core::Catalog& /*catalog*/) {
  with_lock(queue_lock, LW_EXCLUSIVE, [] {
    for_each_slot([](int slot) {
      if (queue_members[slot].present) follow_policy(slot);
    });
  });
  for_each_slot([](int slot) { call_waiters(queues.seat(slot).line); });
}

void take_seat() {
  with_lock(registry_lock, LW_SHARED, [] {
    with_lock(queue_lock, LW_EXCLUSIVE, [] {
      queue_members[me.slot].present = true;
      follow_policy(me.slot);
    });
  });
}

void give_up_seat() {
  int held = kNone;
  int line = kNone;
  with_lock(queue_lock, LW_EXCLUSIVE, [&] {
    queue_members[me.slot].present = false;
    line = queues.seat(me.slot).line;
    held = queues.leave(me.slot);
    queues.assign(me.slot, std::nullopt);
  });
  call_waiters(held);
  call_waiters(line);
}

void reset_statistics() {
  with_lock(queue_lock, LW_EXCLUSIVE, [] {
    for (core::Line& line : queues.lines()) line.stats = {};
  });
}

}  // namespace

void install_places() {
  request_lock("pool_manager_queue", &queue_lock);
  request_shared<lines>("pool_manager queue lines", line_count());
  request_shared<seats>("pool_manager queue seats", MaxConnections);
  request_shared<queue_members>("pool_manager queue members", MaxConnections);
  request_shared<pool_waits>("pool_manager queue waits", pool_capacity());
  request_shared_memory("pool_manager queue serial", sizeof(uint64_t), [](void* memory, size_t) {
    queues = {{lines, line_count()},
              {seats, static_cast<size_t>(MaxConnections)},
              new (memory) uint64_t()};
  });
  on_login.add(take_seat);
  on_logout.add(give_up_seat);
  on_policy_published.add(follow_policies);
  on_reset_stats.add(reset_statistics);
}

std::span<PoolWaits> take_pool_waits() {
  const std::span<PoolWaits> taken = allocate<PoolWaits>(pool_capacity());
  with_lock(queue_lock, LW_EXCLUSIVE,
            [&] { std::swap_ranges(taken.begin(), taken.end(), pool_waits); });
  return taken;
}

void wake_session(int slot) {
  if (slot != kNone) SetLatch(&process_of(slot).procLatch);
}

// Waking comes after the lock, because the woken process may take this one's core.
void call_waiters(int line) {
  while (line != kNone && queues.can_call(line)) {
    int called = kNone;
    with_lock(queue_lock, LW_EXCLUSIVE, [&] { called = queues.call_next(line); });
    wake_session(called);
  }
}

void count_if_running(int slot) {
  const auto in_statement = [slot] {
    return activities[slot].step.get() == queue_members[slot].admitted_step.get();
  };
  if (queues.seat(slot).standing != core::Standing::Outside || !in_statement()) return;
  // If the statement has ended meanwhile, its backend may have looked for a place too early.
  if (queues.force_in(slot) && !in_statement()) queues.leave(slot);
}

}  // namespace pool_manager
