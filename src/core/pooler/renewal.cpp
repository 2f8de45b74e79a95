#include "core/pooler/renewal.h"

#include <algorithm>
#include <iterator>
#include <vector>

namespace pool_manager::core::pooler {
namespace {

// Empty if the link has none.
Options link_tls(const IniSpec& spec) {
  const auto mode = spec.options.find("server_tls_sslmode");
  if (mode != spec.options.end() && mode->second == "disable") return {};
  Options tls;
  for (const auto& option : spec.options) {
    if (option.first.starts_with("server_tls_")) tls.insert(option);
  }
  return tls;
}

}  // namespace

void Renewal::add(const IniSpec& before, const IniSpec& after) {
  const Options tls = link_tls(after);
  all_ |= before.host != after.host || link_tls(before) != tls ||
          (!tls.empty() && !after.version.keeps_tls_links());
  // An epoch that goes counts too: databases can share a line, which has the latest of theirs.
  std::vector<std::pair<std::string, int>> changed;
  std::ranges::set_symmetric_difference(before.epochs, after.epochs, std::back_inserter(changed));
  for (const auto& epoch : changed) keys_.insert(database_key(epoch.first));
}

}  // namespace pool_manager::core::pooler
