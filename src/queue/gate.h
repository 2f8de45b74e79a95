// Where in a session's work it takes a place, and where it gives it back.
#pragma once

namespace pool_manager {

void install_gate();

}  // namespace pool_manager
