#include "platform/shared_memory.h"

#include "platform/compat.h"

extern "C" {
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
}

namespace pool_manager {
namespace {

// Either memory or a lock.
struct Request {
  const char* name;
  size_t size;
  void (*initialize)(void*, size_t);
  LWLock** lock;
  void* memory = nullptr;
};

List* requests = NIL;
shmem_startup_hook_type next_startup_hook = nullptr;

void add(const Request& request) {
  MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
  Request& stored = allocate<Request>(1)[0];
  stored = request;
  requests = lappend(requests, &stored);
  MemoryContextSwitchTo(outer);
}

Request& request_at(int index) { return *static_cast<Request*>(list_nth(requests, index)); }

void reserve() {
  for (int i = 0; i < list_length(requests); ++i) {
    const Request& request = request_at(i);
    if (request.lock != nullptr) {
      RequestNamedLWLockTranche(request.name, 1);
    } else {
      RequestAddinShmemSpace(CACHELINEALIGN(request.size));
    }
  }
}

// Smallest first: a login touches many of the small ones, and pays for each page that it maps.
void place_requests() {
  List* by_size = list_copy(requests);
  list_sort(by_size, [](const ListCell* a, const ListCell* b) {
    const auto size = [](const ListCell* cell) {
      return static_cast<Request*>(lfirst(cell))->size;
    };
    return static_cast<int>(size(a) > size(b)) - static_cast<int>(size(a) < size(b));
  });
  for (int i = 0; i < list_length(by_size); ++i) {
    auto& request = *static_cast<Request*>(list_nth(by_size, i));
    bool found = false;
    if (request.lock == nullptr)
      request.memory = ShmemInitStruct(request.name, request.size, &found);
  }
  list_free(by_size);
}

void start_up() {
  if (next_startup_hook != nullptr) next_startup_hook();
  place_requests();
  for (int i = 0; i < list_length(requests); ++i) {
    const Request& request = request_at(i);
    if (request.lock != nullptr) {
      *request.lock = &GetNamedLWLockTranche(request.name)->lock;
    } else {
      request.initialize(request.memory, request.size);
    }
  }
}

}  // namespace

void request_shared_memory(const char* name, size_t size, void (*initialize)(void*, size_t)) {
  add({name, size, initialize, nullptr});
}

void request_lock(const char* name, LWLock** lock) { add({name, 0, nullptr, lock}); }

void install_shared_memory() {
  compat::when_shared_memory_is_sized(reserve);
  next_startup_hook = shmem_startup_hook;
  shmem_startup_hook = start_up;
}

}  // namespace pool_manager
