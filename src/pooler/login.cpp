// How a backend knows that its client is the managed pooler.
//
// The pooler's startup packet, which its clients cannot write to, has a secret for
// application_name. The secret is taken out before the server logs or applies that name, so no
// session ever sees it.
#include "sessions/login.h"
#include "pooler/shared.h"

extern "C" {
#include "libpq/auth.h"
}

namespace pool_manager {
namespace {

ClientAuthentication_hook_type next_authentication_hook = nullptr;
bool from_pooler = false;
bool carries_settings = false;
std::optional<core::PoolMode> mode;

bool take_token(Port* port) {
  if (port->application_name == nullptr) return false;
  core::FixedText<64> token;
  with_lock(pooler_lock, LW_SHARED, [&] {
    token = shared_pooler->token;
    carries_settings = shared_pooler->version && shared_pooler->version->tracks_parameters();
  });
  for (int i = 0; !token.empty() && i + 1 < list_length(port->guc_options); i += 2) {
    if (token.view() != static_cast<const char*>(list_nth(port->guc_options, i + 1))) continue;
    port->guc_options = list_delete_nth_cell(list_delete_nth_cell(port->guc_options, i), i);
    port->application_name = nullptr;
    return true;
  }
  return false;
}

// A client that is still connected to the pooler must not get a new backend for a pool that is
// gone.
void refuse_without_pool() {
  if (!from_pooler || managed_pool_mode() != core::PoolMode::Off) return;
  ereport(FATAL, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
          errmsg("role \"%s\" may not use the pooler in database \"%s\"", MyProcPort->user_name,
                 MyProcPort->database_name),
          errhint("Set pool_manager.pool_mode for the role."));
}

void on_authentication(Port* port, int status) {
  from_pooler = take_token(port);
  if (next_authentication_hook != nullptr) next_authentication_hook(port, status);
}

}  // namespace

void install_pooler_login() {
  next_authentication_hook = ClientAuthentication_hook;
  ClientAuthentication_hook = on_authentication;
  on_login.add(refuse_without_pool);
}

bool is_managed_pooler_connection() { return from_pooler; }

bool managed_pooler_carries_settings() { return from_pooler && carries_settings; }

core::PoolMode managed_pool_mode() {
  if (!from_pooler || !OidIsValid(MyDatabaseId)) return core::PoolMode::Off;
  if (!mode) {
    const core::Scope own{GetAuthenticatedUserId(), MyDatabaseId};
    mode = core::PoolMode::Off;
    with_lock(pooler_lock, LW_SHARED, [&] {
      for (const SharedPool& pool : shared_pooler->pools) {
        if (pool.scope == own) mode = pool.mode;
      }
    });
  }
  return mode.value_or(core::PoolMode::Off);
}

}  // namespace pool_manager
