// The transaction limit, the same on every version.
#pragma once

namespace pool_manager {

void install_transaction_timer();

void arm_transaction_timer();

}  // namespace pool_manager
