// Each backend times its own pauses and commits, and now and then reads its own CPU time and
// run-queue wait. That also covers sessions too short for any sample, and costs the worker nothing.
#pragma once

#include "platform/postgres.h"

#include "core/sizing/load.h"
#include "sessions/tracking.h"

namespace pool_manager {

void install_profile();

void profile_round_trip(const RoundTrip& trip);
void start_timing_commit();
void finish_timing_commit();

// Adds what the pool's backends have reported since the last call.
void collect_profile(int pool, core::Load& load);

// Spaces out the reports, so that their number has a bound however many sessions there are.
void pace_profiles(size_t sessions);

}  // namespace pool_manager
