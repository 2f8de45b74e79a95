// What each pool did over the last week, and who held the slots when they ran out.
#pragma once

#include "platform/postgres.h"

#include "core/history/shortages.h"
#include "core/history/timeline.h"

namespace pool_manager {

// Under the measurement lock.
inline core::Timeline* timeline = nullptr;
inline core::Shortages* shortages = nullptr;

// After install_sizing(), whose last interval must be in before the state file is written.
void install_history();

void install_shortages();
void install_state_file();

// Has the worker write the state file at its next tick.
void save_state_soon();

}  // namespace pool_manager
