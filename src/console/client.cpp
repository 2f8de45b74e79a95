#include "console/client.h"

#include "platform/rows.h"

#include <libpq-fe.h>
#include <poll.h>

extern "C" {
#include "mb/pg_wchar.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
}

#include "console/conninfo.h"
#include "console/lookup.h"

namespace pool_manager {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// A signal ends poll() at once, unless it arrives just before the call.
constexpr milliseconds kLongestSleep{100};

// Clients choose their own names, in any encoding.
const char* valid_text(const char* text) {
  char* copy = pstrdup(text);
  mend_encoding(copy, static_cast<int>(strlen(copy)));
  return copy;
}

ConsoleTable copy_table(const PGresult* result) {
  ConsoleTable table{PQntuples(result), PQnfields(result), nullptr, nullptr};
  table.column_names = allocate<const char*>(table.column_count).data();
  table.cells =
      allocate<const char*>(static_cast<size_t>(table.row_count) * table.column_count).data();
  for (int column = 0; column < table.column_count; column++) {
    table.column_names[column] = valid_text(PQfname(result, column));
    for (int row = 0; row < table.row_count; row++) {
      if (PQgetisnull(result, row, column) != 0) continue;
      table.cells[row * table.column_count + column] = valid_text(PQgetvalue(result, row, column));
    }
  }
  return table;
}

// One console's way from lookup to the last result. Every step returns without waiting.
struct Exchange {
  enum class Stage { done, looking_up, connecting, running };

  ConsoleReply* reply;
  const char* const* commands;
  int command_count;
  int answered;
  Stage stage;
  short awaited;  // poll() events
  const Conninfo* conninfo;
  HostLookup lookup;
  PGconn* connection;
  PGresult* result;

  void start(const Console& console) {
    conninfo = parse_conninfo(console.conninfo);
    if (conninfo == nullptr) return fail("invalid connection string");
    const char* host = conninfo->get("host");
    if (conninfo->get("hostaddr") != nullptr || !needs_lookup(host)) {
      return connect(host, conninfo->get("hostaddr"));
    }
    if (const int error = lookup.start(host); error != 0) {
      return fail(psprintf("could not run getent to look up \"%s\": %s", host, strerror(error)));
    }
    stage = Stage::looking_up;
    awaited = POLLIN;
  }

  pollfd wanted() const {
    if (stage == Stage::done) return {-1, 0, 0};
    return {stage == Stage::looking_up ? lookup.output : PQsocket(connection), awaited, 0};
  }

  void advance() {
    if (stage == Stage::looking_up) return continue_lookup();
    if (stage == Stage::connecting) return continue_connecting();
    continue_command();
  }

  void give_up(milliseconds timeout) {
    if (stage == Stage::done) return;
    reply->overdue = stage == Stage::running;
    fail(psprintf("%s within %lld ms",
                  stage == Stage::looking_up ? "host name lookup did not finish" : "no answer",
                  static_cast<long long>(timeout.count())));
  }

  void close() {
    lookup.stop();
    PQclear(result);
    PQfinish(connection);
    result = nullptr;
    connection = nullptr;
    stage = Stage::done;
  }

 private:
  void fail(const char* message) {
    reply->error = valid_text(pnstrdup(message, strcspn(message, "\n")));
    close();
  }

  void continue_lookup() {
    if (!lookup.receive()) return;
    lookup.stop();
    const char* host = conninfo->get("host");
    const List* found = lookup.addresses();
    if (found == NIL) return fail(psprintf("could not find the address of \"%s\"", host));

    // libpq tries each address in turn, and wants the name beside each for TLS and the passfile.
    const char* hosts = host;
    const auto* addresses = static_cast<const char*>(linitial(found));
    for (int i = 1; i < list_length(found); i++) {
      hosts = psprintf("%s,%s", hosts, host);
      addresses = psprintf("%s,%s", addresses, static_cast<const char*>(list_nth(found, i)));
    }
    connect(hosts, addresses);
  }

  void connect(const char* hosts, const char* addresses) {
    // Later options win. GSSAPI, which PgBouncer does not speak, would block on its own lookups.
    const std::array<std::array<const char*, 2>, 6> own{{
        {"dbname", conninfo->get("dbname") != nullptr ? conninfo->get("dbname") : "pgbouncer"},
        {"port", conninfo->port()},
        {"host", hosts},
        {"hostaddr", addresses},
        {"gssencmode", "disable"},
        {"fallback_application_name", "pool_manager"},
    }};
    auto* keywords = allocate<const char*>(conninfo->count + own.size() + 1).data();
    auto* values = allocate<const char*>(conninfo->count + own.size() + 1).data();
    std::copy_n(conninfo->keywords, conninfo->count, keywords);
    std::copy_n(conninfo->values, conninfo->count, values);
    for (size_t i = 0; i < own.size(); i++) {
      keywords[conninfo->count + i] = own[i][0];
      values[conninfo->count + i] = own[i][1];
    }

    connection = PQconnectStartParams(keywords, values, 0);
    if (PQstatus(connection) == CONNECTION_BAD) return fail(PQerrorMessage(connection));
    PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
    stage = Stage::connecting;
    awaited = POLLOUT;
  }

  void continue_connecting() {
    const PostgresPollingStatusType status = PQconnectPoll(connection);
    if (status == PGRES_POLLING_FAILED) return fail(PQerrorMessage(connection));
    if (status == PGRES_POLLING_OK) {
      PQsetnonblocking(connection, 1);
      return send_next();
    }
    awaited = status == PGRES_POLLING_READING ? POLLIN : POLLOUT;
  }

  void send_next() {
    if (answered == command_count) return close();
    if (PQsendQuery(connection, commands[answered]) == 0) return fail(PQerrorMessage(connection));
    stage = Stage::running;
    awaited = POLLIN | POLLOUT;
  }

  void continue_command() {
    const int unsent = PQflush(connection);
    if (unsent < 0 || PQconsumeInput(connection) == 0) return fail(PQerrorMessage(connection));
    if (unsent == 0) awaited = POLLIN;

    while (PQisBusy(connection) == 0) {
      PQclear(result);
      result = PQgetResult(connection);
      if (result == nullptr) {
        answered++;
        return send_next();
      }
      const ExecStatusType status = PQresultStatus(result);
      if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
        const char* reason = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        return fail(reason != nullptr ? reason : "unexpected answer");
      }
      reply->tables[answered] = copy_table(result);
    }
  }
};

using Exchanges = std::span<Exchange>;

void close_all(int /*exit_code*/, Datum exchanges) {
  for (Exchange& exchange : *reinterpret_cast<Exchanges*>(DatumGetPointer(exchanges))) {
    exchange.close();
  }
}

void run_until(const Exchanges& exchanges, Clock::time_point deadline) {
  auto* sockets = allocate<pollfd>(exchanges.size()).data();
  const auto unfinished = [](const Exchange& one) { return one.stage != Exchange::Stage::done; };
  while (std::ranges::any_of(exchanges, unfinished) && PostmasterIsAlive()) {
    CHECK_FOR_INTERRUPTS();
    const auto left = std::chrono::ceil<milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) return;

    for (size_t i = 0; i < exchanges.size(); i++) sockets[i] = exchanges[i].wanted();
    pgstat_report_wait_start(PG_WAIT_EXTENSION);
    poll(sockets, exchanges.size(), static_cast<int>(std::min(left, kLongestSleep).count()));
    pgstat_report_wait_end();
    for (size_t i = 0; i < exchanges.size(); i++) {
      if (sockets[i].revents != 0) exchanges[i].advance();
    }
  }
}

}  // namespace

const char* ConsoleTable::text(int row, const char* column) const {
  for (int i = 0; i < column_count; i++) {
    if (strcmp(column_names[i], column) == 0) return cells[row * column_count + i];
  }
  return nullptr;
}

long long ConsoleTable::number(int row, const char* column, long long if_missing) const {
  const char* value = text(row, column);
  return value != nullptr && value[0] != '\0' ? strtoll(value, nullptr, 10) : if_missing;
}

ConsoleReply* ask_consoles(std::span<const Console> consoles, ConsoleCommands commands,
                           milliseconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  auto* replies = allocate<ConsoleReply>(consoles.size()).data();
  Exchanges exchanges = allocate<Exchange>(consoles.size());

  PG_ENSURE_ERROR_CLEANUP(close_all, PointerGetDatum(&exchanges));
  for (size_t i = 0; i < consoles.size(); i++) {
    Exchange& exchange = exchanges[i];
    replies[i].tables = allocate<ConsoleTable>(commands.size()).data();
    exchange.reply = &replies[i];
    exchange.commands = commands.begin();
    exchange.command_count = static_cast<int>(commands.size());
    exchange.start(consoles[i]);
  }
  run_until(exchanges, deadline);
  for (Exchange& exchange : exchanges) exchange.give_up(timeout);
  PG_END_ENSURE_ERROR_CLEANUP(close_all, PointerGetDatum(&exchanges));
  return replies;
}

}  // namespace pool_manager
