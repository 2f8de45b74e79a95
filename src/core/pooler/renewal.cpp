#include "core/pooler/renewal.h"

namespace pool_manager::core::pooler {
namespace {

// Empty if the link has none.
Options link_tls(const IniSpec& spec) {
  const auto mode = spec.options.find("server_tls_sslmode");
  if (mode != spec.options.end() && mode->second == "disable") return {};
  Options tls;
  for (const auto& option : spec.options) {
    if (option.first.rfind("server_tls_", 0) == 0) tls.insert(option);
  }
  return tls;
}

}  // namespace

void Renewal::add(const IniSpec& before, const IniSpec& after) {
  const Options tls = link_tls(after);
  all_ |= before.host != after.host || link_tls(before) != tls ||
          (!tls.empty() && !after.version.keeps_tls_links());
  for (const auto& [database, epoch] : after.epochs) {
    const auto old = before.epochs.find(database);
    if (old == before.epochs.end() || old->second != epoch) keys_.insert(database_key(database));
  }
}

}  // namespace pool_manager::core::pooler
