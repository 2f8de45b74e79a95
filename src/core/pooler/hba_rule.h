// What a line of pg_hba.conf means.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/pooler/hba_file.h"
#include "core/pooler/network.h"
#include "core/pooler/pool.h"

namespace pool_manager::core::pooler {

// What the server knows about itself that a rule can refer to.
struct HbaContext {
  std::vector<Network> interfaces;
  std::function<std::optional<Address>(const std::string& text)> parse_address;
  // Empty before PostgreSQL 16, where a leading slash is part of the name.
  std::function<bool(const std::string& pattern, const std::string& name)> regex_matches;
};

struct HbaRule {
  std::string source;
  std::string type;  // local, host, hostssl or hostnossl
  HbaField databases;
  HbaField roles;
  std::vector<Network> networks;
  std::string host_name;  // given in place of networks
  std::string method;
  std::vector<std::string> options;

  [[nodiscard]] bool applies_to(const Pool& pool, const HbaContext& context) const;
};

// The rules that a connection without GSSAPI encryption can match. Throws on a malformed line.
std::vector<HbaRule> parse_hba_rules(const std::vector<HbaLine>& lines, const HbaContext& context);

// Whether PostgreSQL 14 would load these lines, judging all but the options of external methods.
// Throws as parse_hba_rules does.
bool seems_valid(const std::vector<HbaLine>& lines, const HbaContext& context);

// All of IPv4 and all of IPv6.
std::vector<Network> every_network();

}  // namespace pool_manager::core::pooler
