// Puts each interval's counts, samples and profiles together, and keeps every pool's peaks.
#pragma once

#include "platform/postgres.h"

#include "core/sizing/peaks.h"

namespace pool_manager {

// Under the measurement lock.
inline core::Peaks* peaks = nullptr;

void install_measure();

}  // namespace pool_manager
