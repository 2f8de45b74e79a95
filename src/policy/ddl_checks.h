// Refuses ALTER ROLE and its kin when they would break out of a policy or could not be kept.
#pragma once

namespace pool_manager {

void install_ddl_checks();

}  // namespace pool_manager
