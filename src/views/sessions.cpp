// The views with a row for each session: sessions and idle_in_transaction.
#include "core/sessions/harm.h"
#include "locks/lock_waits.h"
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "sessions/snapshot.h"
#include "settings.h"

extern "C" {
#include <fcntl.h>
#include <netinet/in.h>
#include <unistd.h>

#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "utils/inet.h"
#include "utils/wait_event.h"
}

namespace pool_manager {
namespace {

struct Row {
  Session session;
  Details details;
  core::Harm harm;

  // Work that no hook has seen has only the server's timestamp.
  [[nodiscard]] Time transaction_start() const {
    const core::Reading& reading = session.reading;
    const bool known = reading.transaction_start != kNoTime || reading.state == core::State::Idle;
    return known ? reading.transaction_start : details.transaction_start;
  }
};

template <class Wanted>
std::span<Row> read_rows(Wanted wanted) {
  auto* rows = static_cast<Row*>(palloc(sizeof(Row) * MaxConnections));
  size_t count = 0;
  with_lock(registry_lock, LW_SHARED, [&] {
    for_each_slot([&](int slot) {
      if (!wanted(slot)) return;
      rows[count++] = {read_session(slot), read_details(slot, true), {}};
    });
  });
  return {rows, count};
}

// Remembers the last answer, since neighbouring sessions mostly share a role.
class Privacy {
 public:
  bool allows(Oid role) {
    if (role != role_) allowed_ = may_inspect(role_ = role);
    return allowed_;
  }

 private:
  Oid role_ = InvalidOid;
  bool allowed_ = false;
};

struct Client {
  std::optional<TypedDatum> address;
  std::optional<int> port;
};

Client client_of(const SockAddr& socket) {
  const int family = socket.addr.ss_family;
  if (family != AF_INET && family != AF_INET6) return {};
  inet* address = allocate<inet>(1).data();
  SET_VARSIZE(address, sizeof(inet));
  const auto* v4 = reinterpret_cast<const sockaddr_in*>(&socket.addr);
  const auto* v6 = reinterpret_cast<const sockaddr_in6*>(&socket.addr);
  ip_family(address) = family == AF_INET ? PGSQL_AF_INET : PGSQL_AF_INET6;
  ip_bits(address) = ip_maxbits(address);
  memcpy(ip_addr(address),
         family == AF_INET ? static_cast<const void*>(&v4->sin_addr) : &v6->sin6_addr,
         ip_addrsize(address));
  SET_INET_VARSIZE(address);
  return {TypedDatum{INETOID, InetPGetDatum(address)},
          ntohs(family == AF_INET ? v4->sin_port : v6->sin6_port)};
}

// How many transactions ago the session's own ID or its snapshot, whichever is older, was taken.
int xmin_age(const Details& details, TransactionId next) {
  int age = -1;
  for (const TransactionId xid : {details.xid, details.xmin}) {
    if (TransactionIdIsNormal(xid)) age = std::max(age, static_cast<int>(next - xid));
  }
  return age;
}

}  // namespace

SQL_FUNCTION(sessions) {
  Rows rows(fcinfo);
  const std::span<Row> found = read_rows([](int /*slot*/) { return true; });
  const Time now = current_time();
  const TransactionId next_xid = ReadNextTransactionId();
  Privacy privacy;
  for (const Row& row : found) {
    const core::Reading& reading = row.session.reading;
    const Details& details = row.details;
    const bool visible = privacy.allows(row.session.scope.role);
    const bool active = reading.state == core::State::Active;
    const Client client = visible ? client_of(details.client) : Client{};
    const int vacuum_age = xmin_age(details, next_xid);
    rows.add(row.session.slot, row.session.pid, details.role_name, details.database_name,
             details.application, client.address, client.port, core::state_name(reading.state),
             pgstat_get_wait_event_type(reading.wait_event),
             pgstat_get_wait_event(reading.wait_event), details.backend_start,
             age_at(now, row.transaction_start()),
             age_at(now, active ? details.query_start : kNoTime),
             age_at(now, active ? reading.stalled_since : reading.idle_since),
             age_at(now, reading.queued_since), only_if(vacuum_age >= 0, vacuum_age),
             reading.transaction_token(), visible ? details.query : nullptr);
  }
  return Rows::done();
}

SQL_FUNCTION(idle_in_transaction) {
  Rows rows(fcinfo);
  const auto is_waiting = [](const Session& session) {
    return session.reading.waiting_on_client_since() != kNoTime;
  };
  std::span<Row> found = read_rows([&](int slot) {
    return activities[slot].state.get() != core::State::Idle && is_waiting(read_session(slot));
  });
  const auto gone =
      std::ranges::remove_if(found, [&](const Row& row) { return !is_waiting(row.session); });
  found = found.first(found.size() - gone.size());
  if (found.empty()) return Rows::done();

  LockWaits& waits = read_lock_waits();
  const Time now = current_time();
  const TransactionId next_xid = ReadNextTransactionId();
  const std::span<Row*> ranked = allocate<Row*>(found.size());
  guarded([&] {
    for (size_t i = 0; i < found.size(); ++i) {
      Row& row = *(ranked[i] = &found[i]);
      const core::Reading& reading = row.session.reading;
      const Duration idle = now - reading.waiting_on_client_since();
      row.harm = {waits.graph.victims_of(row.session.slot).count,
                  xmin_age(row.details, next_xid),
                  age_at(now, row.transaction_start()).value_or(idle),
                  idle,
                  reading.state,
                  reading.wait};
    }
  });
  std::ranges::sort(ranked, [](const Row* a, const Row* b) { return a->harm.worse_than(b->harm); });

  Privacy privacy;
  for (const Row* row : ranked) {
    const core::Harm& harm = row->harm;
    const Details& details = row->details;
    const bool visible = privacy.allows(row->session.scope.role);
    const Client client = visible ? client_of(details.client) : Client{};
    rows.add(row->session.slot, row->session.pid, details.role_name, details.database_name,
             details.application, client.address, client.port, core::state_name(harm.state),
             harm.idle_for, harm.transaction_age, only_if(harm.xmin_age >= 0, harm.xmin_age),
             harm.blocked_sessions,
             harm.severity(std::chrono::milliseconds(settings::idle_warn_after)),
             guarded([&] { return harm.reason(); }), row->session.reading.transaction_token(),
             visible ? details.query : nullptr);
  }
  return Rows::done();
}

// Resident memory that the backend shares with no file and no shared buffer.
SQL_FUNCTION(session_memory) {
  const int pid = PG_GETARG_INT32(0);
  bool is_session = false;
  with_lock(registry_lock, LW_SHARED, [&] { is_session = find_slot(pid) >= 0; });
  const int file = is_session ? open(psprintf("/proc/%d/statm", pid), O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) PG_RETURN_NULL();
  std::array<char, 128> text{};
  const ssize_t length = read(file, text.data(), text.size() - 1);
  close(file);
  if (length <= 0) PG_RETURN_NULL();
  char* next = text.data();
  std::array<int64, 3> pages{};  // total, resident, shared
  for (int64& field : pages) field = strtoll(next, &next, 10);
  PG_RETURN_INT64((pages[1] - pages[2]) * sysconf(_SC_PAGESIZE));
}

}  // namespace pool_manager
