#include "slots/admission.h"

#include "events/events.h"
#include "slots/budget.h"

extern "C" {
#include "utils/guc.h"
}

namespace pool_manager {
namespace {

const char* explain(const Identity& session, const core::Refusal& refusal) {
  const char* role = session.role_name.c_str();
  if (refusal.rule == core::Setting::ReservedSlots) {
    return psprintf(
        "Role \"%s\" has no reserved slot free, and reserved_slots keeps the last %d for "
        "other roles.",
        role, refusal.limit);
  }
  if (refusal.scope.role == session.scope.role) {
    return psprintf("Role \"%s\" has max_slots = %d, and all are in use.", role, refusal.limit);
  }
  const char* group = GetUserNameFromId(refusal.scope.role, true);
  return psprintf("Role \"%s\" is in group \"%s\", which has max_slots = %d, and all are in use.",
                  role, group != nullptr ? group : "", refusal.limit);
}

}  // namespace

std::optional<core::Refusal> check_admission(const Identity& session, bool has_server_reservation) {
  if (session.policy.superuser || !session.policy.enabled) return std::nullopt;
  if (reservations().empty() && session.claim.quotas().empty()) return std::nullopt;
  const std::optional<core::Refusal> refusal = count_slots(session.claim).refusal;
  const bool waived = has_server_reservation && refusal && refusal->rule != core::Setting::MaxSlots;
  return waived ? std::nullopt : refusal;
}

void refuse_login(const Identity& session, const core::Refusal& refusal) {
  const char* detail = explain(session, refusal);
  core::Event event = new_event("refuse", core::rule_name(refusal.rule));
  event.pid = MyProcPid;
  event.role = session.role_name;
  event.database = session.database_name;
  event.application = application_name;
  event.detail = detail;
  record_event(event, Fold::Always);

  // Drivers show only the primary message of a failed login, so it names the rule too.
  ereport(FATAL,
          (errcode(ERRCODE_TOO_MANY_CONNECTIONS),
           refusal.rule == core::Setting::MaxSlots
               ? errmsg("too many connections for role \"%s\": pool_manager.max_slots is reached",
                        session.role_name.c_str())
               : errmsg("remaining connection slots are reserved for other roles by "
                        "pool_manager.reserved_slots"),
           errdetail_internal("%s", detail)));
  pg_unreachable();
}

}  // namespace pool_manager
