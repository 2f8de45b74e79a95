// Server settings that more than one feature reads.
#pragma once

namespace pool_manager::settings {

inline bool enabled = true;
inline int sample_interval = 100;     // milliseconds
inline int idle_warn_after = 10'000;  // milliseconds
inline int max_pools = 256;

void define();

}  // namespace pool_manager::settings
