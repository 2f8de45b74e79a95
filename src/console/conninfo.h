// Reading libpq connection strings.
#pragma once

#include "platform/postgres.h"

namespace pool_manager {

// The options that a connection string sets, in palloc'd memory.
struct Conninfo {
  int count;
  const char** keywords;
  const char** values;
  bool* secret;

  // nullptr if the option is absent or empty.
  const char* get(const char* keyword) const;
  const char* port() const;
  // "host:port"
  const char* label() const;
  // As a connection string again, with every secret masked.
  const char* masked() const;
};

// nullptr if libpq rejects the string. libpq's reason is dropped: it may quote part of a password.
const Conninfo* parse_conninfo(const char* text);

}  // namespace pool_manager
