#pragma once

#include "platform/postgres.h"

#include <csignal>

namespace pool_manager {

using SignalHandler = void (*)(int);

// Puts `handler` in front of the present one, which it must call through `next`.
// No timer fires while it runs.
inline void chain_signal(int signal, SignalHandler handler, SignalHandler& next) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  next = std::exchange(action.sa_handler, handler);
  sigaddset(&action.sa_mask, SIGALRM);
  sigaction(signal, &action, nullptr);
}

}  // namespace pool_manager
