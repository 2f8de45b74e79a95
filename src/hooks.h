#pragma once

namespace pool_manager {

void install_hooks();

}  // namespace pool_manager
