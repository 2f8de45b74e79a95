#pragma once

#include "platform/postgres.h"

namespace pool_manager {

// The functions that features add at load time, to be called in that order when something happens.
template <class... Args>
class Callbacks {
 public:
  using Function = void (*)(Args...);

  void add(Function function) {
    if (size_ == functions_.size()) elog(ERROR, "too many pool_manager callbacks");
    functions_[size_++] = function;
  }
  void operator()(Args... args) const {
    for (size_t i = 0; i < size_; ++i) functions_[i](args...);
  }

 private:
  size_t size_ = 0;
  std::array<Function, 15> functions_{};
};

}  // namespace pool_manager
