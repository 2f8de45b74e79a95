// Asks a backend to end its own statement or session. The request names a serial, and the backend
// compares it in its signal handler, where nothing can move: the action reaches the very
// transaction that was seen, or none.
#pragma once

#include "enforce/sentence.h"

namespace pool_manager {

struct Request {
  Sentence sentence;
  // Reading::transaction_token for the transaction limit and administrators, otherwise the step.
  uint64_t serial;
};

void install_requests();

// Does nothing if the session has gone or has yet to answer another request. Takes the registry
// lock.
void send_request(int slot, int pid, const Request& request);

// Waits for up to a second, and says whether the backend acted.
bool send_request_and_wait(int slot, int pid, const Request& request);

}  // namespace pool_manager
