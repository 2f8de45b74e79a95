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

const Request& request_at(int index) { return *static_cast<Request*>(list_nth(requests, index)); }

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

void start_up() {
  if (next_startup_hook != nullptr) next_startup_hook();
  for (int i = 0; i < list_length(requests); ++i) {
    const Request& request = request_at(i);
    if (request.lock != nullptr) {
      *request.lock = &GetNamedLWLockTranche(request.name)->lock;
      continue;
    }
    bool found = false;
    void* memory = ShmemInitStruct(request.name, request.size, &found);
    request.initialize(memory, request.size);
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
