// Makes settings follow their client through PgBouncer.
//
// The session's settings are encoded into a few reported settings, the carriers. PgBouncer keeps
// these for each client (track_extra_parameters), and when it hands the client a connection whose
// carriers differ, it first sets them there. That transaction then restores the client's settings.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "nodes/nodes.h"
}

namespace pool_manager::session_state {

struct CarrierState {
  bool outdated = false;  // the session's settings may have changed since they were reported
  bool assigned = false;  // someone else may have set the carriers
  bool lost = false;      // the settings in force are not those that the carriers ask for
  bool settable = false;  // only by a plain SET from the client, or by us
};
inline CarrierState carriers;

void install_carriers();

// Whether this is a connection of one of the managed pooler's transaction or statement pools.
bool shares_managed_connection();
// Whether it is certain that a pooler carries this connection's settings. They are reported to
// every client, so a pooler that tracks the carriers works even where this is not known.
bool settings_follow();

bool sets_carrier(const Node* statement);
// Whether this is one of the other statements that PgBouncer sends with the carriers.
bool sets_pooler_parameter(const Node* statement);

void restore_carried_settings_now();
void report_carried_settings_now();
[[noreturn]] void end_lost_session();

// Before a commit.
inline void restore_carried_settings() {
  if (carriers.assigned) restore_carried_settings_now();
}

// Between transactions, before the pooler hears that the connection is free.
inline void report_carried_settings() {
  if (carriers.outdated) report_carried_settings_now();
}

// Before any work for the client.
inline void require_own_settings() {
  if (carriers.lost) end_lost_session();
}

}  // namespace pool_manager::session_state
