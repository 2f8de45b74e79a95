// Reads what the sessions are doing, without disturbing them.
#pragma once

#include "sessions/registry.h"

namespace pool_manager {

struct Session {
  int slot;
  int pid;
  int pool;
  core::Scope scope;
  bool has_limits;
  int idle_limit;
  core::Reading reading;
};

core::Wait classify_wait(uint32 wait_event);

// Needs the registry lock.
Session read_session(int slot);

// Every client session, in `buffer`, which has room for MaxConnections. Takes the lock.
std::span<const Session> read_sessions(std::span<Session> buffer);

// What the server itself publishes about a session, as in pg_stat_activity.
struct Details {
  core::Name role_name;
  core::Name database_name;
  core::Name application;
  SockAddr client;
  Time backend_start;
  Time transaction_start;
  Time query_start;
  TransactionId xid;
  TransactionId xmin;
  const char* query;  // null unless asked for; in the current memory context
};

// Both need the registry lock.
core::Name read_application(int slot);
Details read_details(int slot, bool with_query);

}  // namespace pool_manager
