// Loads the extension. Callbacks run in the order in which the features are installed.
#include "platform/postgres.h"

#include "console/console.h"
#include "diagnosis/diagnosis.h"
#include "enforce/clamp.h"
#include "enforce/patrol.h"
#include "enforce/requests.h"
#include "enforce/transaction_timer.h"
#include "events/events.h"
#include "history/history.h"
#include "hooks.h"
#include "platform/compat.h"
#include "platform/sql_function.h"
#include "platform/utility_hook.h"
#include "policy/ddl_checks.h"
#include "policy/generation.h"
#include "policy/login_cache.h"
#include "policy/publish.h"
#include "policy/role_settings.h"
#include "pooler/managed.h"
#include "queue/queue.h"
#include "session_state/session_state.h"
#include "sessions/pools.h"
#include "sessions/tracking.h"
#include "settings.h"
#include "sizing/sizing.h"
#include "slots/budget.h"
#include "slots/pending_logins.h"
#include "worker/worker.h"

namespace pool_manager {
namespace {

void install() {
  settings::define();
  define_role_settings();
  install_hooks();
  install_utility_hook();
  install_worker();

  install_registry();
  install_pools();
  install_tracking();
  install_events();

  install_policy_generation();
  install_login_cache();
  install_ddl_checks();
  install_budget();
  install_pending_logins();

  install_clamp();
  install_sentences();
  install_requests();
  install_transaction_timer();
  install_patrol();
  install_policy_publishing();

  install_sizing();
  install_history();
  install_recent_logins();
  install_server_facts();

  install_queue();
  install_console();
  install_pooler();
  session_state::install();

  compat::reserve_guc_prefix("pool_manager");
  install_shared_memory();
  preloaded = true;
}

}  // namespace
}  // namespace pool_manager

extern "C" {
PG_MODULE_MAGIC;

// Loaded any other way, the library stays inert, so that pg_upgrade and a restore can load it.
PGDLLEXPORT void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  if (process_shared_preload_libraries_in_progress) pool_manager::install();
}
}
