// The border between PostgreSQL's errors, which jump over destructors, and C++ exceptions.
//
// Glue holds only trivially destructible locals. An object with a destructor belongs to a memory
// context (make_owned), and code that can throw runs inside guarded() and calls nothing of
// PostgreSQL's that can raise an error.
#pragma once

#include "platform/postgres.h"

#include "core/text.h"

namespace pool_manager {

[[noreturn]] void report_exception(bool out_of_memory, const char* what);

// Runs `call`, and turns an exception into an ERROR once the handler has been left.
template <class Call>
auto guarded(Call call) {
  static_assert(std::is_void_v<decltype(call())> ||
                std::is_trivially_destructible_v<decltype(call())>);
  core::FixedText<256> what;
  bool out_of_memory = false;
  try {
    return call();
  } catch (const std::bad_alloc&) {
    out_of_memory = true;
  } catch (const std::exception& exception) {
    what = exception.what();
  } catch (...) {
    what = "unknown exception";
  }
  report_exception(out_of_memory, what.c_str());
}

// Keeps the result of `make` until the current memory context is reset, by an error or otherwise.
template <class Make>
auto& make_owned(Make make) {
  using T = decltype(make());
  auto* callback = static_cast<MemoryContextCallback*>(palloc(sizeof(MemoryContextCallback)));
  T* object = guarded([&] { return new T(make()); });
  callback->func = [](void* owned) { delete static_cast<T*>(owned); };
  callback->arg = object;
  MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
  return *object;
}

template <class T>
T& make_owned() {
  return make_owned([] { return T(); });
}

// The std::string that `make` returns, as text that lives as long as the current memory context.
template <class Make>
const char* make_text(Make make) {
  return make_owned(make).c_str();
}

// Runs `work` in a memory context of its own, and frees it.
template <class Work>
void with_scratch_memory(Work work) {
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "pool_manager scratch", ALLOCSET_DEFAULT_SIZES);
  MemoryContext outer = MemoryContextSwitchTo(scratch);
  work();
  MemoryContextSwitchTo(outer);
  MemoryContextDelete(scratch);
}

}  // namespace pool_manager
