#include "core/pooler/options.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

#include "core/pooler/pool.h"

namespace pool_manager::core::pooler {
namespace {

constexpr std::string_view kBlanks = " \t\r";
constexpr std::string_view kSeparators = " \t\r\n,;";
constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

void skip(std::string_view& text, std::string_view letters) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(letters)));
}

// Consumes "name =" if the text starts that way.
std::optional<std::string> take_name(std::string_view& text) {
  std::string_view rest = text;
  skip(rest, kNameLetters);
  std::string name(text.substr(0, text.size() - rest.size()));
  skip(rest, kBlanks);
  if (name.empty() || rest.empty() || rest.front() != '=') return std::nullopt;
  text = rest.substr(1);
  skip(text, kBlanks);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name;
}

std::string take_quoted(std::string_view& text, const std::string& name) {
  const char mark = text.front();
  std::string value;
  for (std::size_t i = 1; i < text.size() && text[i] != '\n'; value += text[i++]) {
    if (text[i] != mark) continue;
    if (++i < text.size() && text[i] == mark) continue;
    text.remove_prefix(i);
    return value;
  }
  throw std::invalid_argument("the quoted value of " + name + " does not end on its line");
}

// Up to a semicolon, the end of the line or the next "name =".
std::string take_bare(std::string_view& text) {
  std::string value;
  while (!text.empty() && text.front() != ';' && text.front() != '\n') {
    const bool separates = kSeparators.contains(text.front());
    value += text.front();
    text.remove_prefix(1);
    if (std::string_view next = text; separates && take_name(next)) break;
  }
  return value.erase(value.find_last_not_of(kSeparators) + 1);
}

// What decides who gets in, keeps pools within the budget or lets the worker supervise. `verbose`
// writes secrets to the log.
bool is_owned(const std::string& name) {
  static const std::set<std::string> kOwned = {"admin_users",
                                               "conffile",
                                               "default_pool_size",
                                               "disable_pqexec",
                                               "listen_addr",
                                               "listen_port",
                                               "max_db_connections",
                                               "max_user_connections",
                                               "peer_id",
                                               "pidfile",
                                               "pool_mode",
                                               "reserve_pool_size",
                                               "so_reuseport",
                                               "stats_users",
                                               "unix_socket_dir",
                                               "unix_socket_group",
                                               "unix_socket_mode",
                                               "user",
                                               "verbose"};
  return name.starts_with("auth_") || kOwned.contains(name);
}

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  constexpr std::string_view kProgram = "PgBouncer ";
  if (text.starts_with(kProgram)) text.remove_prefix(kProgram.size());
  const char* end = text.data() + text.size();
  Version version;
  const auto [dot, error] = std::from_chars(text.data(), end, version.major);
  if (error != std::errc() || dot == end || *dot != '.') return std::nullopt;
  if (std::from_chars(dot + 1, end, version.minor).ec != std::errc()) return std::nullopt;
  return version;
}

std::string Version::text() const { return std::to_string(major) + "." + std::to_string(minor); }

Options default_options(Version version) {
  Options options = {
      {"ignore_startup_parameters", "extra_float_digits"},  // JDBC always sends it
      {"listen_backlog", "4096"},
      {"log_connections", "0"},
      {"log_disconnections", "0"},
      {"log_stats", "0"},
      {"max_client_conn", "20000"},
      {"query_wait_timeout", std::to_string(kDefaultQueueTimeout / 1000)},
      {"reserve_pool_timeout", "1"},
      {"server_idle_timeout", std::to_string(kDefaultServerIdleTimeout / 1000)},
      {"server_lifetime", "1800"},
      {"server_login_retry", "1"},
      {"tcp_keepalive", "1"},
      {"tcp_keepcnt", "6"},
      {"tcp_keepidle", "60"},
      {"tcp_keepintvl", "10"},
  };
  if (version.has_prepared_statements()) options["max_prepared_statements"] = "200";
  return options;
}

Options parse_extra_options(std::string_view text) {
  Options options;
  for (skip(text, kSeparators); !text.empty(); skip(text, kSeparators)) {
    const std::optional<std::string> name = take_name(text);
    if (!name) throw std::invalid_argument("expected \"name = value\" at " + enclosed(text));
    if (is_owned(*name)) throw std::invalid_argument(*name + " is set by pool_manager itself");
    const bool quoted = !text.empty() && (text.front() == '\'' || text.front() == '"');
    options[*name] = quoted ? take_quoted(text, *name) : take_bare(text);
  }
  return options;
}

Options merged(Options options, const Options& extra) {
  for (const auto& [name, value] : extra) {
    const bool is_list = name == "ignore_startup_parameters" || name == "track_extra_parameters";
    std::string& current = options[name];
    current = is_list && !current.empty() ? joined({current, value}, ",") : value;
  }
  return options;
}

Options startup_options(const Options& options) {
  Options result;
  for (const char* name : {"listen_addr", "listen_backlog", "listen_port", "pkt_buf", "resolv_conf",
                           "track_extra_parameters"}) {
    if (const auto found = options.find(name); found != options.end()) result.insert(*found);
  }
  return result;
}

}  // namespace pool_manager::core::pooler
