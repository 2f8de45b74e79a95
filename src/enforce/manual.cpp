// cancel(pid) and terminate(pid), which act only on what the caller last saw.
#include "enforce/requests.h"
#include "platform/sql_function.h"
#include "sessions/snapshot.h"

extern "C" {
#include "catalog/pg_authid_d.h"
#include "utils/acl.h"
}

namespace pool_manager {
namespace {

struct Shown {
  int pid;
  uint64_t token;
};
std::span<Shown> shown;  // by slot

// The same rule as pg_terminate_backend's.
void check_permission(Oid target) {
  if (superuser_arg(target) ? superuser()
                            : has_privs_of_role(GetUserId(), target) ||
                                  has_privs_of_role(GetUserId(), ROLE_PG_SIGNAL_BACKEND)) {
    return;
  }
  ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                  errmsg("permission denied to signal this session"),
                  errdetail("Only a superuser may signal a superuser's session. Others need the "
                            "privileges of its role or of pg_signal_backend.")));
}

bool act(FunctionCallInfo fcinfo, core::Action action) {
  require_argument(fcinfo, 0, "pid");
  const int pid = PG_GETARG_INT32(0);
  std::optional<Session> session;
  core::Value baseline;
  with_lock(registry_lock, LW_SHARED, [&] {
    const int slot = find_slot(pid);
    if (slot < 0) return;
    session = read_session(slot);
    baseline = identities[slot].policy[core::Setting::Baseline];
  });
  if (!session) {
    ereport(WARNING, (errmsg("PID %d is not a client session", pid)));
    return false;
  }
  check_permission(session->scope.role);
  if (baseline.amount == static_cast<int>(core::Baseline::Exempt)) {
    ereport(WARNING, (errmsg("the role of PID %d is exempt", pid),
                      errhint("pg_cancel_backend and pg_terminate_backend still reach it.")));
    return false;
  }
  if (PG_ARGISNULL(1) && (shown.empty() || shown[session->slot].pid != pid)) {
    ereport(WARNING,
            (errmsg("PID %d has not been shown to this session", pid),
             errhint("Read pool_manager.sessions, idle_in_transaction or blocking first, or pass "
                     "the transaction_token that one of them showed.")));
    return false;
  }
  const uint64_t token = PG_ARGISNULL(1) ? shown[session->slot].token : PG_GETARG_INT64(1);
  const Time start = session->reading.transaction_start;
  const Duration age = start != kNoTime ? current_time() - start : Duration::zero();
  if (send_request_and_wait(session->slot, pid, {{action, std::nullopt, 0, age}, token}))
    return true;
  ereport(NOTICE, (errmsg("PID %d was left alone", pid),
                   errdetail("It has moved on from the transaction that was shown, is committing, "
                             "or has no statement to cancel.")));
  return false;
}

}  // namespace

// Takes a slot, its pid and its transaction token, and is always true.
SQL_FUNCTION(note_shown) {
  if (shown.empty()) shown = allocate<Shown>(MaxConnections, TopMemoryContext);
  const int slot = PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2) ? -1 : PG_GETARG_INT32(0);
  if (slot >= 0 && slot < MaxConnections) {
    shown[slot] = {PG_GETARG_INT32(1), static_cast<uint64_t>(PG_GETARG_INT64(2))};
  }
  PG_RETURN_BOOL(true);
}

SQL_FUNCTION(cancel) { PG_RETURN_BOOL(act(fcinfo, core::Action::Cancel)); }

SQL_FUNCTION(terminate) { PG_RETURN_BOOL(act(fcinfo, core::Action::Terminate)); }

}  // namespace pool_manager
