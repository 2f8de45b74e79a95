#include "session_state/judge.h"

#include "events/events.h"
#include "session_state/carriers.h"
#include "session_state/readiness.h"

namespace pool_manager::session_state {
namespace {

using core::SessionState;

SessionState configured() {
  return static_cast<SessionState>(me.policy[core::Setting::SessionState].amount);
}

SessionState in_effect() {
  if (!me.policy.enabled) return SessionState::Allow;
  if (configured() != SessionState::Auto) return configured();
  return shares_managed_connection() ? SessionState::Reject : SessionState::Allow;
}

const char* describe_rule(const char* role) {
  if (configured() == SessionState::Auto) {
    return psprintf(
        "Role \"%s\" shares this connection through the pooler, where "
        "session_state = reject is the default.",
        role);
  }
  return psprintf("Role \"%s\" has session_state = %s.", role, rejects() ? "reject" : "warn");
}

const char* advise(const core::FeatureInfo& info) {
  if (!info.can_follow) return info.replacement;
  return psprintf(
      "%s PgBouncer 1.20 or later can carry settings instead: see "
      "pool_manager.pgbouncer_ini().",
      info.replacement);
}

}  // namespace

bool rejects() { return in_effect() == SessionState::Reject; }

const char* rejection_message(core::Feature feature) {
  return psprintf("%s is not safe with transaction pooling", core::info_of(feature).phrase);
}

void object_to(core::Feature feature, const char* subject) {
  if (in_effect() == SessionState::Allow) return;
  const core::FeatureInfo& info = core::info_of(feature);
  core::Event event = session_event(me.slot, rejects() ? "reject" : "warn", "session_state");
  const char* detail = psprintf("%s The statement uses %s \"%s\".",
                                describe_rule(event.role.c_str()), info.name, subject);
  event.detail = detail;
  record_event(event, Fold::Always);
  if (rejects()) count_use(feature, subject);
  ereport(
      rejects() ? ERROR : WARNING,
      (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg_internal("%s", rejection_message(feature)),
       errdetail_internal("%s", detail), errhint("%s", advise(info))));
}

void report_use(core::Feature feature, const char* subject) {
  object_to(feature, subject);
  count_use(feature, subject);
}

}  // namespace pool_manager::session_state
