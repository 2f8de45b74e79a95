#include "sessions/login.h"

#include "platform/compat.h"
#include "policy/generation.h"
#include "policy/login_cache.h"
#include "policy/publish.h"
#include "sessions/pools.h"
#include "sessions/registry.h"
#include "slots/admission.h"

extern "C" {
#include "libpq/libpq-be.h"
#include "storage/ipc.h"
}

namespace pool_manager {
namespace {

bool first_commit = true;

void log_out(int /*code*/, Datum /*argument*/) {
  LWLockReleaseAll();  // a FATAL error releases nothing before it gets here
  if (me.activity == nullptr) return;
  on_logout();
  Activity& activity = *std::exchange(me.activity, nullptr);
  with_lock(registry_lock, LW_EXCLUSIVE, [&] {
    leave_pool(activity.pool, activity.read_counters());
    activity.pid = 0;
  });
}

// Needs the exclusive lock. The serials go on from the slot's last session.
void take_slot(const Identity& session) {
  me.slot = compat::process_number(MyProc);
  me.scope = session.scope;
  identities[me.slot] = session;

  Activity& activity = activities[me.slot];
  for (Published<uint64_t>& counter : activity.counters) counter.set(0);
  for (Published<Time>* time :
       {&activity.idle_since, &activity.transaction_start, &activity.statement_start,
        &activity.queued_since, &activity.stalled_since}) {
    time->set(kNoTime);
  }
  activity.state.set(core::State::Idle);
  activity.copying_in.set(false);
  activity.transaction.add(1);
  activity.step.add(1);
  activity.scope = session.scope;
  activity.has_quotas = !session.claim.quotas().empty();
  activity.status = MyBEEntry;
  activity.pool = join_pool(session);
  activity.pid = MyProcPid;
  announce_policy(me.slot);
  me.activity = &activity;
  copy_my_policy();
}

// Fails if policy changed while it was being read.
bool try_log_in() {
  const uint64_t generation = policy_generation();
  if (!policy_is_published(generation)) publish_policy();

  Identity session;
  session.scope = {GetAuthenticatedUserId(), MyDatabaseId};
  find_login_policy(session, generation);
  session.database_name = MyProcPort->database_name;

  const bool privileged = compat::has_server_reservation(session.scope.role);
  bool current = false;
  std::optional<core::Refusal> refusal;
  with_lock(registry_lock, LW_EXCLUSIVE, [&] {
    // A later policy is either published already, without this session, or will include it.
    current = !policy_is_published(generation + 1);
    if (!current) return;
    refusal = check_admission(session, privileged);
    if (refusal) {
      count_refusal(session);
    } else {
      take_slot(session);
    }
  });
  if (refusal) refuse_login(session, *refusal);
  return current;
}

}  // namespace

void log_in_at_first_commit() {
  if (!std::exchange(first_commit, false) || !is_client_backend()) return;
  before_shmem_exit(log_out, 0);
  while (!try_log_in()) CHECK_FOR_INTERRUPTS();
  on_login();
}

}  // namespace pool_manager
