// The queues in shared memory, kept in step with logins and policy. Seats are numbered like slots.
//
// Locking: `queue_lock` is the lock that core::Queues asks for. It is taken after the registry
// lock, never before it.
#pragma once

#include "platform/shared_memory.h"

#include "core/queue/queues.h"

namespace pool_manager {

struct alignas(64) QueueMember {
  // The Activity::step of the last statement that was let through to do work.
  Published<uint64_t> admitted_step;
  Published<int> timeout;  // queue_timeout, which must reach a waiter too
  bool present;            // between login and logout; under the lock
};

// The entry of a pool can go to another at any time, so this names the one that waited.
struct PoolWaits {
  core::Scope pool;
  core::Waits waits;
};

inline core::Queues queues;
inline QueueMember* queue_members = nullptr;
inline PoolWaits* pool_waits = nullptr;  // by pool, since they were last taken; under the lock
inline LWLock* queue_lock = nullptr;

void install_places();

// Takes the lock.
std::span<PoolWaits> take_pool_waits();

// Does nothing for core::kNone.
void wake_session(int slot);

// Fills the free places of a line, which may be core::kNone. Takes the lock.
void call_waiters(int line);

// Counts a statement that is running without a place, since it cannot be made to wait any more.
// Needs the lock.
void count_if_running(int slot);

}  // namespace pool_manager
