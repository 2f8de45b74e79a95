// Ends the current backend's statement or session, and tells the client and the record why.
#pragma once

#include "platform/postgres.h"

#include "core/enforce/watch.h"
#include "core/events/event_log.h"

namespace pool_manager {

struct Sentence {
  core::Action action;
  std::optional<core::Setting> rule;  // none when an administrator asked for it
  int limit;                          // milliseconds
  Duration age;
};

void install_sentences();

// Takes effect at the next check for interrupts, and before any commit. For signal handlers.
void carry_out(const Sentence& sentence);

// The error must reach the transaction that earned it, not the one after: call these before a
// commit, and at the end of a round trip.
void settle_sentence();
void close_sentence();

// An event for a session that is over a limit, with its victims counted.
core::Event breach_event(int slot, const char* action, const Sentence& sentence);

}  // namespace pool_manager
