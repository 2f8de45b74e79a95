// The record of actions and breaches. The worker copies each into the server log.
#pragma once

#include "platform/postgres.h"

#include "core/events/event_log.h"
#include "sessions/registry.h"

namespace pool_manager {

// How many sessions of a role get an event of their own in a minute, before the rest are folded.
enum class Fold : uint8_t { Always = 1, AfterMany = 25 };

void install_events();

// An event about a session, stamped with the current time. Takes the registry lock.
core::Event session_event(int slot, const char* action, const char* rule);
// An event about anything else.
core::Event new_event(const char* action, const char* rule);

void record_event(const core::Event& event, Fold fold);

// Oldest first, in the current memory context.
std::span<core::Event> read_events();
// Puts the events of an earlier run of the server before those recorded since it started.
void restore_events(std::span<const core::Event> earlier);

}  // namespace pool_manager
