// What the pooler's worker publishes. It writes under `pooler_lock`, and backends read under it.
// Backends write only `releases`.
#pragma once

#include "pooler/managed.h"

#include "platform/shared_memory.h"

#include "core/pooler/roster.h"
#include "pooler/system/process.h"

extern "C" {
#include "storage/latch.h"
}

namespace pool_manager {

inline constexpr int kMostPoolerProcesses = 32;

struct SharedProcess {
  int pid = 0;
  int failures = 0;
  PoolerState state = PoolerState::down;
};

struct SharedPool {
  core::Scope scope;
  int size = 0;
  int reserve = 0;
  core::PoolMode mode = core::PoolMode::Off;
  bool fixed = false;
  bool in_use = false;
};

// A statement is waiting for this database to have no connections.
struct Release {
  core::Name database;
  Time until;
};

template <class T, size_t Capacity>
class BoundedList {
 public:
  static constexpr size_t kCapacity = Capacity;

  void clear() { size_ = 0; }
  void add(const T& item) {
    if (size_ < Capacity) items_[size_++] = item;
  }
  [[nodiscard]] const T* begin() const { return items_.data(); }
  [[nodiscard]] const T* end() const { return begin() + size_; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  size_t size_ = 0;
  std::array<T, Capacity> items_{};
};

struct SharedPooler {
  Latch* worker = nullptr;
  core::FixedText<64> token;  // empty while the pooler is off
  int port = 0;
  std::optional<core::pooler::Version> version;
  BoundedList<SharedProcess, kMostPoolerProcesses> processes;
  BoundedList<PoolerProblem, 64> problems;
  BoundedList<SharedPool, core::pooler::Roster::kMostPools> pools;
  std::array<Release, 16> releases;
};

inline SharedPooler* shared_pooler = nullptr;
inline LWLock* pooler_lock = nullptr;

// A copy in the current memory context.
template <class T, size_t Capacity>
std::span<T> read_shared(const BoundedList<T, Capacity>& list) {
  std::span<T> copy;
  with_lock(pooler_lock, LW_SHARED, [&] {
    copy = allocate<T>(list.size());
    std::copy(list.begin(), list.end(), copy.begin());
  });
  return copy;
}

Console console_of(int process, int process_count, int port);

void install_pooler_login();
void install_database_release();

}  // namespace pool_manager
