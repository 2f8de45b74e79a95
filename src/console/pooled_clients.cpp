// The client that a pooler has linked to each of this server's backends.
#include "platform/postgres.h"

#include <arpa/inet.h>
#include <netinet/in.h>

extern "C" {
#include "postmaster/postmaster.h"
#include "utils/builtins.h"
}

#include "console/survey.h"
#include "platform/guard.h"
#include "platform/sql_function.h"
#include "sessions/snapshot.h"

namespace pool_manager {
namespace {

// Views that are read in an emergency wait for this.
constexpr std::chrono::milliseconds kTimeout{250};

struct Backend {
  int pid;
  Oid role;
  int client_port;  // 0 on a Unix socket, as PgBouncer has it
};

int port_of(const SockAddr& address) {
  if (address.addr.ss_family == AF_INET) {
    return ntohs(reinterpret_cast<const sockaddr_in*>(&address.addr)->sin_port);
  }
  if (address.addr.ss_family != AF_INET6) return 0;
  return ntohs(reinterpret_cast<const sockaddr_in6*>(&address.addr)->sin6_port);
}

bool by_pid(const Backend& a, const Backend& b) { return a.pid < b.pid; }

std::span<Backend> read_backends() {
  Backend* backends = allocate<Backend>(MaxConnections).data();
  size_t count = 0;
  with_lock(registry_lock, LW_SHARED, [&] {
    for_each_slot([&](int slot) {
      backends[count++] = {activities[slot].pid, activities[slot].scope.role,
                           port_of(read_details(slot, false).client)};
    });
  });
  std::sort(backends, backends + count, by_pid);
  return {backends, count};
}

// A pooler may serve other servers too, whose pids mean nothing here: the ports must agree as well.
const Backend* backend_behind(const ConsoleTable& servers, int row, std::span<Backend> backends) {
  const Backend wanted{static_cast<int>(servers.number(row, "remote_pid")), InvalidOid, 0};
  const auto found = std::ranges::lower_bound(backends, wanted, by_pid);
  if (found == backends.end() || found->pid != wanted.pid) return nullptr;
  const bool same_link = found->client_port != 0
                             ? servers.number(row, "local_port") == found->client_port
                             : servers.number(row, "port") == PostPortNumber;
  return same_link ? &*found : nullptr;
}

std::string_view text_or_empty(const ConsoleTable& table, int row, const char* column) {
  const char* text = table.text(row, column);
  return text != nullptr ? text : "";
}

// NULL for a client on a Unix socket.
std::optional<Datum> address_datum(const char* address) {
  in6_addr parsed{};
  if (address == nullptr ||
      (inet_pton(AF_INET, address, &parsed) != 1 && inet_pton(AF_INET6, address, &parsed) != 1)) {
    return std::nullopt;
  }
  return DirectFunctionCall1(inet_in, CStringGetDatum(address));
}

struct PooledClient {
  const char* pooler;
  std::optional<Datum> address;
  int port;
};
using PooledClients = std::unordered_map<int, PooledClient>;  // by the backend's pid

void add_clients(PooledClients& found, const Answer& answer, std::span<Backend> backends) {
  const ConsoleTable& servers = answer.reply.tables[0];
  const ConsoleTable& clients = answer.reply.tables[1];
  const auto& server_rows = make_owned([&] {
    std::unordered_map<std::string_view, int> by_handle;
    for (int row = 0; row < servers.row_count; row++)
      by_handle[text_or_empty(servers, row, "ptr")] = row;
    by_handle.erase("");
    return by_handle;
  });

  for (int row = 0; row < clients.row_count; row++) {
    const auto server = server_rows.find(text_or_empty(clients, row, "link"));
    // The two lists are a moment apart. A link counts only if both ends name each other.
    if (server == server_rows.end() ||
        text_or_empty(servers, server->second, "link") != text_or_empty(clients, row, "ptr")) {
      continue;
    }
    const Backend* backend = backend_behind(servers, server->second, backends);
    if (backend == nullptr || !may_inspect(backend->role)) continue;
    const PooledClient client{answer.pooler, address_datum(clients.text(row, "addr")),
                              static_cast<int>(clients.number(row, "port"))};
    guarded([&] { found.emplace(backend->pid, client); });
  }
}

// The poolers are asked once for each query, whatever the number of rows and columns.
struct Cache {
  MemoryContext query = nullptr;
  const PooledClients* clients = nullptr;
};
Cache cache;

void ask_poolers(MemoryContext query) {
  MemoryContext outer = MemoryContextSwitchTo(query);
  auto& found = make_owned<PooledClients>();
  const std::span<Answer> answers = survey({"SHOW SERVERS", "SHOW CLIENTS"}, kTimeout);
  const std::span<Backend> backends = answers.empty() ? std::span<Backend>() : read_backends();
  for (const Answer& answer : answers) {
    if (answer.reply.error == nullptr) add_clients(found, answer, backends);
  }
  MemoryContextCallback& forget = allocate<MemoryContextCallback>(1)[0];
  forget.func = [](void* /*argument*/) { cache = {}; };
  MemoryContextRegisterResetCallback(query, &forget);
  cache = {query, &found};
  MemoryContextSwitchTo(outer);
}

// Of the backend that the first argument names. Null unless a pooler has linked one to it.
const PooledClient* pooled_client(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0)) return nullptr;
  if (cache.query != fcinfo->flinfo->fn_mcxt) ask_poolers(fcinfo->flinfo->fn_mcxt);
  const auto found = cache.clients->find(PG_GETARG_INT32(0));
  return found != cache.clients->end() ? &found->second : nullptr;
}

Datum second_argument(FunctionCallInfo fcinfo) {
  fcinfo->isnull = PG_ARGISNULL(1);
  return PG_GETARG_DATUM(1);
}

}  // namespace

SQL_FUNCTION(session_pooler) {
  const PooledClient* client = pooled_client(fcinfo);
  if (client == nullptr) PG_RETURN_NULL();
  PG_RETURN_TEXT_P(cstring_to_text(client->pooler));
}

SQL_FUNCTION(real_client_addr) {
  const PooledClient* client = pooled_client(fcinfo);
  if (client == nullptr) return second_argument(fcinfo);
  if (!client->address) PG_RETURN_NULL();
  return *client->address;
}

SQL_FUNCTION(real_client_port) {
  const PooledClient* client = pooled_client(fcinfo);
  if (client == nullptr) return second_argument(fcinfo);
  if (!client->address) PG_RETURN_NULL();
  PG_RETURN_INT32(client->port);
}

}  // namespace pool_manager
