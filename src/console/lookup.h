// Host name lookup that can be abandoned. libpq's own calls getaddrinfo(), which blocks for as long
// as the name servers like and ignores a cancel, so the lookup runs in a getent process instead.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
}

namespace pool_manager {

// False for a numeric address and for a socket directory, which libpq handles without waiting.
bool needs_lookup(const char* host);

struct HostLookup {
  pid_t child;  // 0 when no lookup is running
  int output;   // readable when receive() has something to do
  StringInfoData received;

  // Returns 0 or an errno.
  int start(const char* host);
  // True once the answer is complete.
  bool receive();
  // The distinct addresses found, as C strings in the resolver's order of preference.
  List* addresses();
  void stop();
};

}  // namespace pool_manager
