// Putting a function of ours in front of whichever is there.
#pragma once

#include "platform/postgres.h"

#include <csignal>

namespace pool_manager {

using SignalHandler = void (*)(int);

// Puts `handler` in front of the present one, which it must call through `next`.
// No timer fires while it runs.
inline void chain_signal(int signal, SignalHandler handler, SignalHandler& next) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  next = std::exchange(action.sa_handler, handler);
  sigaddset(&action.sa_mask, SIGALRM);
  sigaction(signal, &action, nullptr);
}

// Returns what `ours` has to call next.
template <class Hook>
Hook chain_hook(Hook& hook, std::common_type_t<Hook> ours, std::common_type_t<Hook> standard) {
  const Hook previous = std::exchange(hook, ours);
  return previous != nullptr ? previous : standard;
}

}  // namespace pool_manager
