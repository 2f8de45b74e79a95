#include "slots/pending_logins.h"

#include "events/events.h"
#include "platform/background_worker.h"
#include "platform/compat.h"
#include "platform/guard.h"
#include "policy/load.h"
#include "slots/budget.h"
#include "worker/worker.h"

extern "C" {
#include "libpq/auth.h"
#include "utils/acl.h"
}

namespace pool_manager {
namespace {

using namespace std::chrono_literals;

// A slow login may be the reserved role's own, so it gets time unless someone is being kept out.
constexpr Duration kPatience = 2s;
constexpr Duration kPatienceWhenUrgent = 200ms;
// How long a role with a reservation waits for refused and evicted connections to go.
constexpr Duration kLongestWait = 900ms;
constexpr Duration kPoll = 2ms;

// By slot: the last pid to authenticate there. Written under the shared registry lock, which
// keeps it apart from an eviction, made under the exclusive one.
Published<int>* authenticated = nullptr;
std::atomic<Time>* reserved_login_waiting = nullptr;

ClientAuthentication_hook_type next_hook = nullptr;

struct Pending {
  int slot;
  int pid;
  Time first_seen;
};
std::span<Pending> sightings;  // the worker's, by slot

int pending_pid(int slot) {
  const int pid = process_of(slot).procLatch.owner_pid;
  return pid != authenticated[slot].get() ? pid : 0;
}

// No database is chosen yet, so a reservation in any of them counts.
bool has_reservation(const char* role_name) {
  const Oid role = get_role_oid(role_name, true);
  if (!OidIsValid(role)) return false;
  const core::Catalog& catalog = load_memberships(role);
  const auto& groups = make_owned([&] { return catalog.groups_of(role); });
  bool found = false;
  with_lock(registry_lock, LW_SHARED, [&] {
    for (const core::Quota& quota : reservations()) {
      found =
          found || quota.scope.role == role || std::ranges::binary_search(groups, quota.scope.role);
    }
    found = found && count_slots().sessions < ordinary_slots();
  });
  return found;
}

// The server is about to count the slots that are physically free, and refuse if too few are.
void wait_for_reserved_slot() {
  const Time deadline = current_time() + kLongestWait;
  for (Time now = current_time(); now < deadline; now = current_time()) {
    if (compat::has_free_slots(compat::server_reserved_slots())) return;
    *reserved_login_waiting = now;
    wait_for_latch(kPoll);
  }
}

void after_authentication(Port* port, int status) {
  if (next_hook != nullptr) next_hook(port, status);
  if (status != STATUS_OK || !is_client_backend()) return;
  bool any_reserved = false;
  with_lock(registry_lock, LW_SHARED, [&] {
    authenticated[compat::process_number(MyProc)].set(MyProcPid);
    any_reserved = !reservations().empty();
  });
  if (any_reserved && !compat::has_free_slots(compat::server_reserved_slots()) &&
      has_reservation(port->user_name)) {
    wait_for_reserved_slot();
  }
}

void evict(const Pending& login, Time now) {
  bool ended = false;
  with_lock(registry_lock, LW_EXCLUSIVE,
            [&] { ended = pending_pid(login.slot) == login.pid && kill(login.pid, SIGTERM) == 0; });
  if (!ended) return;
  core::Event event = new_event("terminate", core::rule_name(core::Setting::ReservedSlots));
  event.pid = login.pid;
  event.age = now - login.first_seen;
  event.detail = "A connection that had not authenticated was holding a reserved slot.";
  record_event(event, Fold::Always);
}

void protect_reservations(Tick& tick) {
  int reserved = 0;
  with_lock(registry_lock, LW_SHARED, [&] {
    for (const core::Quota& quota : reservations()) reserved += quota.reserved;
  });
  if (reserved == 0 || compat::has_free_slots(reserved + compat::server_reserved_slots())) return;

  const std::span<Pending> pending = allocate<Pending>(MaxConnections);
  auto end = pending.begin();
  SlotUse use;
  with_lock(registry_lock, LW_SHARED, [&] {
    use = count_slots();
    for (int slot = 0; slot < MaxConnections; ++slot) {
      const int pid = pending_pid(slot);
      if (pid != sightings[slot].pid) sightings[slot] = {slot, pid, tick.now};
      if (pid != 0) *end++ = sightings[slot];
    }
  });
  if (use.unused_reservations == 0) return;

  const bool urgent =
      !compat::has_free_slots(1) || tick.now - reserved_login_waiting->load() < kTickInterval;
  // Until then, they may be superusers on their way into the server's own reserve.
  const int slots = urgent ? ordinary_slots() : MaxConnections;
  const int room = std::max(0, slots - use.sessions - use.unused_reservations);
  const Duration patience = urgent ? kPatienceWhenUrgent : kPatience;
  std::sort(pending.begin(), end,
            [](const Pending& a, const Pending& b) { return a.first_seen < b.first_seen; });
  for (auto login = pending.begin(); end - login > room; ++login) {
    if (tick.now - login->first_seen >= patience) evict(*login, tick.now);
  }
}

}  // namespace

void install_pending_logins() {
  request_shared<authenticated>("pool_manager authenticated", MaxConnections);
  request_shared<reserved_login_waiting>("pool_manager reserved login");
  next_hook = ClientAuthentication_hook;
  ClientAuthentication_hook = after_authentication;
  on_worker_start.add([] { sightings = allocate<Pending>(MaxConnections, TopMemoryContext); });
  on_worker_tick.add(protect_reservations);
}

int count_pending_logins() {
  int count = 0;
  for (int slot = 0; slot < MaxConnections; ++slot) count += pending_pid(slot) != 0 ? 1 : 0;
  return count;
}

}  // namespace pool_manager
