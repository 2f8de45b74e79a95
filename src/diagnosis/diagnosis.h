// The facts behind the findings that no other view has. The findings themselves are SQL.
#pragma once

namespace pool_manager {

void install_recent_logins();
void install_server_facts();

}  // namespace pool_manager
