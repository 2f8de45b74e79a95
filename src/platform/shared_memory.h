// Fixed shared memory. Requests are made at load time; it is set up afresh after a crash.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "storage/lwlock.h"
}

namespace pool_manager {

void install_shared_memory();

// `initialize` runs in the postmaster, in the order of the requests, on cache-aligned memory.
void request_shared_memory(const char* name, size_t size, void (*initialize)(void*, size_t));

// Points `*lock` at a lock that pg_stat_activity shows under `name`.
void request_lock(const char* name, LWLock** lock);

// Points the global `Pointer` at `count` value-initialized objects.
template <auto& Pointer>
void request_shared(const char* name, size_t count = 1) {
  using T = std::remove_pointer_t<std::remove_reference_t<decltype(Pointer)>>;
  static_assert(std::is_trivially_destructible_v<T>);
  request_shared_memory(name, sizeof(T) * count, [](void* memory, size_t size) {
    Pointer = static_cast<T*>(memory);
    for (size_t i = 0; i < size / sizeof(T); ++i) new (Pointer + i) T();
  });
}

// Runs `work` under a lock. After an error, PostgreSQL releases it.
template <class Work>
void with_lock(LWLock* lock, LWLockMode mode, Work work) {
  LWLockAcquire(lock, mode);
  work();
  LWLockRelease(lock);
}

// A value that one process writes and others read without a lock. A reader that sees a write
// also sees every write made before it.
template <class T>
class Published {
  static_assert(std::atomic<T>::is_always_lock_free);

 public:
  [[nodiscard]] T get() const { return value_.load(std::memory_order_acquire); }
  void set(T value) { value_.store(value, std::memory_order_release); }
  void add(T amount) { set(value_.load(std::memory_order_relaxed) + amount); }

 private:
  std::atomic<T> value_{};
};

}  // namespace pool_manager
