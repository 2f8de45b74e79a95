#include "core/policy/catalog.h"

#include <set>

namespace pool_manager::core {

const Settings* Catalog::settings_of(Scope scope) const {
  const auto found = settings.find(scope);
  return found == settings.end() ? nullptr : &found->second;
}

std::vector<Oid> Catalog::groups_of(Oid role) const {
  std::set<Oid> groups;
  std::vector<Oid> pending{role};
  while (!pending.empty()) {
    const auto direct = direct_groups.find(pending.back());
    pending.pop_back();
    if (direct == direct_groups.end()) continue;
    for (const Oid group : direct->second) {
      if (group != role && groups.insert(group).second) pending.push_back(group);
    }
  }
  return {groups.begin(), groups.end()};
}

std::vector<Oid> Catalog::governing_groups(Oid role) const {
  return is_superuser(role) ? std::vector<Oid>{} : groups_of(role);
}

std::vector<Oid> Catalog::databases_with_settings(Oid role) const {
  std::vector<Oid> holders = groups_of(role);
  holders.push_back(role);
  holders.push_back(kAny);
  std::set<Oid> found{kAny};
  for (const Oid holder : holders) {
    for (auto row = settings.lower_bound({holder, kAny});
         row != settings.end() && row->first.role == holder; ++row) {
      found.insert(row->first.database);
    }
  }
  return {found.begin(), found.end()};
}

bool Catalog::is_superuser(Oid role) const {
  const auto found = roles.find(role);
  return found != roles.end() && found->second.superuser;
}

Name Catalog::role_name(Oid role) const {
  const auto found = roles.find(role);
  return found == roles.end() ? Name() : found->second.name;
}

Name Catalog::database_name(Oid database) const {
  const auto found = databases.find(database);
  return found == databases.end() ? Name() : found->second.name;
}

}  // namespace pool_manager::core
