#include "core/pooler/access.h"

#include <algorithm>
#include <array>
#include <map>

namespace pool_manager::core::pooler {
namespace {

// Ordered so that each admits only clients whom the earlier ones admit too.
enum class Method : std::uint8_t { trust, md5, scram, reject };
constexpr std::array kMethodNames = {"trust", "md5", "scram-sha-256", "reject"};

// No password hashes to these keys. PgBouncer would take an empty secret for the empty password.
constexpr const char* kUnmatchableSecret =
    "SCRAM-SHA-256$4096:cG9vbF9tYW5hZ2VyLi4uLg==$"
    "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

bool is_scram(const std::string& secret) { return secret.starts_with("SCRAM-SHA-256$"); }

std::optional<Method> method_of(const HbaRule& rule) {
  if (rule.method == "reject") return Method::reject;
  if (!rule.options.empty()) return std::nullopt;  // clientcert
  if (rule.method == "trust") return Method::trust;
  // md5 turns into SCRAM for a SCRAM secret, and only that exchange lets PgBouncer log in onwards.
  if (rule.method == "md5" || rule.method == "password") return Method::md5;
  if (rule.method == "scram-sha-256") return Method::scram;
  return std::nullopt;
}

bool can_pass(Method method, const Role& role) {
  if (method == Method::md5) return !role.secret.empty();
  return method == Method::trust || (method == Method::scram && is_scram(role.secret));
}

// What the rules come to for one pool.
struct Entrance {
  const Pool* pool = nullptr;
  std::vector<const HbaRule*> rules;  // those that name its role and database
  Method at_least = Method::trust;    // raised by earlier rules whose addresses are unknown
  bool by_trust = false;
  bool by_password = false;
};

std::optional<Problem> rule_problem(const HbaRule& rule, const Server& server) {
  std::string detail;
  if (!method_of(rule)) {
    detail = "PgBouncer cannot check " +
             (rule.method == "cert" || rule.options.empty() ? rule.method
                                                            : rule.method + " with options") +
             ", so the pooler refuses the clients that this rule covers";
  } else if (!rule.host_name.empty()) {
    detail = "PgBouncer cannot match the host name " + enclosed(rule.host_name) +
             ", so the rule admits no one, and later rules demand at least " + rule.method;
  } else if (rule.method == "trust" && !server.listens_on_tcp) {
    detail =
        "the server takes no TCP connections, so this trust rule admits no one there; "
        "the pooler asks for a password instead";
  } else {
    return std::nullopt;
  }
  return Problem{false, "pooler_hba_rule", rule.source, detail,
                 then_reload("Above " + rule.source +
                             ", give the pooled roles a scram-sha-256 rule with a CIDR address.")};
}

std::string hba_line(const std::string& type, const std::string& databases,
                     const std::string& roles, const Network& network, Method method) {
  return joined({type, databases, roles, network.text(),
                 kMethodNames.at(static_cast<std::size_t>(method))},
                " ") +
         "\n";
}

// Whether earlier rules take every client that this one would match.
bool is_shadowed(const HbaRule& rule, const std::vector<const HbaRule*>& earlier) {
  const auto is_taken = [&](const Network& network) {
    return std::ranges::any_of(earlier, [&](const HbaRule* other) {
      return (other->type == "host" || other->type == rule.type) &&
             std::ranges::any_of(other->networks,
                                 [&](const Network& wider) { return wider.contains(network); });
    });
  };
  return !rule.networks.empty() && std::ranges::all_of(rule.networks, is_taken);
}

void translate(const HbaRule& rule, const Server& server, std::vector<Entrance>& entrances,
               Access& access) {
  std::map<std::pair<std::string, Method>, std::vector<std::string>> roles_by_database;
  for (Entrance& entrance : entrances) {
    const Pool& pool = *entrance.pool;
    if (!rule.applies_to(pool, server.context)) continue;
    if (is_shadowed(rule, entrance.rules)) continue;
    entrance.rules.push_back(&rule);
    if (rule.type == "local") continue;
    const Method method = std::max(method_of(rule).value_or(Method::reject), entrance.at_least);
    roles_by_database[{pool.database, method}].push_back(enclosed(pool.role->name));
    if (!rule.host_name.empty()) {
      entrance.at_least = method;
    } else if (can_pass(method, *pool.role)) {
      (method == Method::trust ? entrance.by_trust : entrance.by_password) = true;
    }
  }
  if (roles_by_database.empty()) return;
  if (const auto problem = rule_problem(rule, server)) access.problems.push_back(*problem);
  for (const auto& [key, roles] : roles_by_database) {
    for (const Network& network : rule.networks) {
      access.hba +=
          hba_line(rule.type, enclosed(key.first), joined(roles, ","), network, key.second);
    }
  }
}

bool covers(const HbaRule& rule, const Link& link) {
  if (!link.address) return rule.type == "local";
  if (rule.type == "local" || rule.type == (link.tls ? "hostnossl" : "hostssl")) return false;
  const auto contains = [&](const Network& network) { return network.contains(*link.address); };
  return rule.host_name == "localhost" || std::ranges::any_of(rule.networks, contains);
}

enum class Login : std::uint8_t { fails, needs_client_password, works };

Login login_over(const Link& link, const Entrance& entrance, const Server& server) {
  const auto found = std::ranges::find_if(entrance.rules,
                                          [&](const HbaRule* rule) { return covers(*rule, link); });
  if (found == entrance.rules.end()) return Login::fails;
  const HbaRule& rule = **found;
  const Role& role = *entrance.pool->role;
  if (rule.method == "peer" && rule.options.empty() && role.name == server.system_user) {
    return Login::works;
  }
  const Method method = method_of(rule).value_or(Method::reject);
  if (rule.method == "password" || !can_pass(method, role)) return Login::fails;
  // A SCRAM secret is not enough to log in: PgBouncer needs the key from a client's proof.
  if (method == Method::trust || !is_scram(role.secret) || !entrance.by_trust) return Login::works;
  return entrance.by_password ? Login::needs_client_password : Login::fails;
}

Problem link_problem(const Pool& pool, const Link& link) {
  const bool local = !link.address;
  const std::string rule = joined({local ? "local" : "host", enclosed(pool.database),
                                   enclosed(pool.role->name), local ? "" : "samehost"},
                                  " ");
  return {true, "pooler_cannot_log_in", pool.label(),
          "pg_hba.conf has no rule by which the pooler can log in for all of this pool's clients; "
          "it needs trust, or a password that the clients give too",
          then_reload("Give the role a password and put this first in pg_hba.conf: " + rule +
                      " scram-sha-256")};
}

// The first link that serves the most pools.
void choose_link(const std::vector<Entrance>& entrances, const Server& server, Access& access) {
  int best = -1;
  std::vector<const Pool*> unserved;
  for (const Link& link : server.links) {
    int score = 0;
    std::vector<const Pool*> failing;
    for (const Entrance& entrance : entrances) {
      if (!entrance.by_trust && !entrance.by_password) continue;
      const Login login = login_over(link, entrance, server);
      score += static_cast<int>(login);
      if (login == Login::fails) failing.push_back(entrance.pool);
    }
    if (score <= best) continue;
    best = score;
    access.link = link;
    unserved = failing;
  }
  for (const Pool* pool : unserved) access.problems.push_back(link_problem(*pool, access.link));
}

void list_roles(const std::vector<Entrance>& entrances, Access& access) {
  std::map<std::string, std::pair<const Role*, bool>> admitted;
  for (const Entrance& entrance : entrances) {
    auto& [role, somewhere] = admitted[entrance.pool->role->name];
    role = entrance.pool->role;
    somewhere |= entrance.by_trust || entrance.by_password;
  }
  for (const auto& [name, entry] : admitted) {
    const std::string& secret = entry.first->secret;
    access.users +=
        enclosed(name) + " " + enclosed(secret.empty() ? kUnmatchableSecret : secret) + "\n";
    if (entry.second) continue;
    access.problems.push_back(
        {false, "pooler_role_locked_out", name,
         secret.empty() ? "the role has pool_mode but no valid password, and no rule trusts it"
                        : "the role has pool_mode, but no host rule that PgBouncer can check "
                          "accepts its password",
         then_reload("Give the role a valid SCRAM password and a scram-sha-256 host rule.")});
  }
}

}  // namespace

Access plan_access(const std::vector<HbaLine>& lines, const std::vector<Pool>& pools,
                   const Server& server) {
  const Method at_least = server.listens_on_tcp ? Method::trust : Method::md5;
  std::vector<Entrance> entrances;
  entrances.reserve(pools.size());
  for (const Pool& pool : pools) entrances.push_back({&pool, {}, at_least});

  Access access;
  const std::vector<HbaRule> rules = parse_hba_rules(lines, server.context);
  for (const HbaRule& rule : rules) translate(rule, server, entrances, access);
  for (const Network& network : every_network()) {
    access.hba += hba_line("host", "all", "all", network, Method::reject);
  }
  choose_link(entrances, server, access);
  list_roles(entrances, access);
  return access;
}

}  // namespace pool_manager::core::pooler
