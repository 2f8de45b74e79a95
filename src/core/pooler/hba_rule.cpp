#include "core/pooler/hba_rule.h"

#include <algorithm>
#include <stdexcept>

namespace pool_manager::core::pooler {
namespace {

class FieldReader {
 public:
  explicit FieldReader(const HbaLine& line) : line_(line) {}

  const HbaField& list() {
    require(!done());
    return line_.fields[next_++];
  }
  const HbaWord& word() {
    const HbaField& field = list();
    require(field.size() == 1);
    return field[0];
  }
  [[nodiscard]] bool done() const { return next_ == line_.fields.size(); }
  void require(bool condition) const {
    if (!condition) throw std::runtime_error(line_.source + " is malformed");
  }

 private:
  const HbaLine& line_;
  std::size_t next_ = 0;
};

void read_address(FieldReader& fields, const HbaContext& context, HbaRule& rule) {
  const HbaWord& word = fields.word();
  const std::size_t slash = word.text.find('/');
  const std::optional<Address> address = context.parse_address(word.text.substr(0, slash));
  if (word.is("all")) {
    rule.networks = every_network();
  } else if (word.is("samenet")) {
    rule.networks = context.interfaces;
  } else if (word.is("samehost")) {
    for (const Network& own : context.interfaces) {
      rule.networks.push_back(Network::with_prefix(own.address, own.address.size() * 8));
    }
  } else if (!address) {
    fields.require(slash == std::string::npos && !word.text.empty());
    rule.host_name = word.text;
  } else if (slash != std::string::npos) {
    std::size_t length = 0;
    const std::size_t bits = std::stoul(word.text.substr(slash + 1), &length);
    fields.require(bits <= address->size() * 8 && slash + 1 + length == word.text.size());
    rule.networks = {Network::with_prefix(*address, bits)};
  } else {
    const Address mask = context.parse_address(fields.word().text).value_or(Address());
    fields.require(mask.size() == address->size());
    rule.networks = {{*address, mask}};
  }
}

bool names(const HbaWord& word, const std::string& name, const HbaContext& context) {
  if (word.is("all")) return true;
  if (context.regex_matches && word.text[0] == '/') {
    return context.regex_matches(word.text.substr(1), name);
  }
  return word.text == name;
}

bool is_valid(const HbaRule& rule) {
  static const std::set<std::string> kPlain = {"trust", "reject", "password", "md5",
                                               "scram-sha-256"};
  static const std::set<std::string> kExternal = {"ident", "peer",   "gss", "pam",
                                                  "ldap",  "radius", "cert"};
  static const std::set<std::string> kCertificateOptions = {
      "clientcert=verify-ca", "clientcert=verify-full", "clientname=CN", "clientname=DN"};
  const bool tls = rule.type == "hostssl";
  const bool plain = kPlain.contains(rule.method);
  if (!plain && !kExternal.contains(rule.method)) return false;
  if ((rule.method == "peer" && rule.type != "local") || (rule.method == "cert" && !tls))
    return false;
  return std::ranges::all_of(rule.options, [&](const std::string& option) {
    return plain ? tls && kCertificateOptions.contains(option) : option.contains('=');
  });
}

}  // namespace

std::vector<Network> every_network() {
  return {Network::with_prefix(Address(4), 0), Network::with_prefix(Address(16), 0)};
}

bool HbaRule::applies_to(const Pool& pool, const HbaContext& context) const {
  const Role& role = *pool.role;
  const auto is_database = [&](const HbaWord& word) {
    if (word.is("sameuser")) return pool.database == role.name;
    if (word.is("samerole") || word.is("samegroup")) return role.groups.contains(pool.database);
    return !word.is("replication") && names(word, pool.database, context);
  };
  const auto is_role = [&](const HbaWord& word) {
    if (!word.quoted && word.text[0] == '+') return role.groups.contains(word.text.substr(1));
    return names(word, role.name, context);
  };
  return std::ranges::any_of(databases, is_database) && std::ranges::any_of(roles, is_role);
}

bool seems_valid(const std::vector<HbaLine>& lines, const HbaContext& context) {
  const std::vector<HbaRule> rules = parse_hba_rules(lines, context);
  return !lines.empty() && std::ranges::all_of(rules, is_valid);
}

std::vector<HbaRule> parse_hba_rules(const std::vector<HbaLine>& lines, const HbaContext& context) {
  static const std::set<std::string> kTypes = {"local", "host", "hostssl", "hostnossl"};
  std::vector<HbaRule> rules;
  for (const HbaLine& line : lines) {
    FieldReader fields(line);
    HbaRule rule;
    rule.source = line.source;
    rule.type = fields.word().text;
    if (rule.type == "hostgssenc") continue;
    if (rule.type == "hostnogssenc") rule.type = "host";
    fields.require(kTypes.contains(rule.type));
    rule.databases = fields.list();
    rule.roles = fields.list();
    if (rule.type != "local") read_address(fields, context, rule);
    rule.method = fields.word().text;
    while (!fields.done()) {
      for (const HbaWord& option : fields.list()) rule.options.push_back(option.text);
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

}  // namespace pool_manager::core::pooler
