#include "pooler/settings.h"

#include "platform/guard.h"
#include "pooler/shared.h"

extern "C" {
#include "postmaster/postmaster.h"
#include "utils/guc.h"
}

namespace pool_manager {
namespace {

char* listen_addresses = nullptr;
char* program = nullptr;
char* extra_options = nullptr;
int processes = 1;
BoundedList<const char*, 64> tracked;

bool check_addresses(char** value, void** /*extra*/, GucSource /*source*/) {
  if (strpbrk(*value, "\n\r") == nullptr) return true;
  GUC_check_errdetail("The list must be on one line.");
  return false;
}

bool check_extra_options(char** value, void** /*extra*/, GucSource /*source*/) {
  core::FixedText<256> fault;
  try {
    core::pooler::parse_extra_options(*value);
    return true;
  } catch (const std::exception& error) {
    fault = error.what();
  }
  GUC_check_errdetail("%s.", fault.c_str());
  return false;
}

// "tlsv1.2,tlsv1.3" for the range between two of the server's protocol names; "" is no bound.
std::string tls_protocols(std::string_view lowest, std::string_view highest) {
  const auto minor = [](std::string_view name) { return name == "TLSv1" ? '0' : name.back(); };
  std::vector<std::string> names;
  for (char each = lowest.empty() ? '0' : minor(lowest);
       each <= (highest.empty() ? '3' : minor(highest)); ++each) {
    names.push_back(std::string("tlsv1.") + each);
  }
  return core::pooler::joined(names, ",");
}

void read_tls_options(core::pooler::Options& options) {
  const auto set = [&](const char* name, const char* value) {
    guarded([&] { options[name] = value; });
  };
  set("client_tls_sslmode", "allow");
  set("client_tls_cert_file", server_setting("ssl_cert_file"));
  set("client_tls_key_file", server_setting("ssl_key_file"));
  set("client_tls_ciphers", server_setting("ssl_ciphers"));
  const char* lowest = server_setting("ssl_min_protocol_version");
  const char* highest = server_setting("ssl_max_protocol_version");
  set("client_tls_protocols", make_text([&] { return tls_protocols(lowest, highest); }));
}

}  // namespace

void define_pooler_settings() {
  DefineCustomIntVariable("pool_manager.pooler_port",
                          "Port of the PgBouncer that the server runs; 0 runs none.", nullptr,
                          &pooler_port, 0, 0, 65535, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomStringVariable(
      "pool_manager.pooler_listen_addresses", "Host names or addresses that the pooler listens on.",
      nullptr, &listen_addresses, "localhost", PGC_SIGHUP, 0, check_addresses, nullptr, nullptr);
  DefineCustomStringVariable(
      "pool_manager.pooler_path", "The PgBouncer program: a path, or a name to look for.", nullptr,
      &program, "pgbouncer", PGC_SIGHUP, GUC_SUPERUSER_ONLY, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("pool_manager.pooler_processes",
                          "How many PgBouncer processes share the port.", nullptr, &processes, 1, 1,
                          kMostPoolerProcesses, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomStringVariable("pool_manager.pooler_settings",
                             "Further PgBouncer settings, as \"name = value; name = value\".",
                             nullptr, &extra_options, "", PGC_SIGHUP, GUC_SUPERUSER_ONLY,
                             check_extra_options, nullptr, nullptr);
}

void track_in_pooler(const char* name) {
  if (tracked.size() == decltype(tracked)::kCapacity) elog(ERROR, "too many tracked settings");
  tracked.add(name);
}

const char* server_setting(const char* name) { return GetConfigOption(name, false, false); }

bool server_has_tls() { return EnableSSL; }

PoolerConfig& read_pooler_config(const char* token) {
  auto& config = make_owned([&] {
    std::vector<std::string> names = {"IntervalStyle"};  // PgBouncer's own default
    names.insert(names.end(), tracked.begin(), tracked.end());
    return PoolerConfig{*program != '\0' ? program : "pgbouncer",
                        listen_addresses,
                        pooler_port,
                        processes,
                        PostPortNumber,
                        MaxConnections,
                        token,
                        core::pooler::joined(names, ","),
                        {},
                        core::pooler::parse_extra_options(extra_options)};
  });
  if (server_has_tls()) read_tls_options(config.tls);
  return config;
}

}  // namespace pool_manager
