// A copy of what the server's catalogs say about roles, databases and their settings.
#pragma once

#include <compare>
#include <map>
#include <unordered_map>
#include <vector>

#include "core/policy/setting.h"
#include "core/text.h"

namespace pool_manager::core {

inline constexpr Oid kAny = 0;

// Where settings are stored: a role, a database, or a role in a database.
struct Scope {
  Oid role = kAny;
  Oid database = kAny;

  auto operator<=>(const Scope&) const = default;
};

struct Role {
  Name name;
  bool superuser = false;
  bool can_login = false;
  int connection_limit = -1;
};

struct Database {
  Name name;
  bool allows_connections = false;
};

// What postgresql.conf contributes.
struct ServerDefaults {
  Settings settings;
  bool enabled = true;
};

struct Catalog {
  ServerDefaults server;
  std::unordered_map<Oid, Role> roles;
  std::map<Oid, Database> databases;
  std::unordered_map<Oid, std::vector<Oid>> direct_groups;  // by member
  std::map<Scope, Settings> settings;

  [[nodiscard]] const Settings* settings_of(Scope scope) const;
  // Every group that the role belongs to, through any depth of nesting, in order of OID.
  [[nodiscard]] std::vector<Oid> groups_of(Oid role) const;
  // The groups whose settings reach the role: none for a superuser.
  [[nodiscard]] std::vector<Oid> governing_groups(Oid role) const;
  // kAny, then each database in which the role's policy may differ from that.
  [[nodiscard]] std::vector<Oid> databases_with_settings(Oid role) const;
  [[nodiscard]] bool is_superuser(Oid role) const;
  // Empty for an OID that does not exist.
  [[nodiscard]] Name role_name(Oid role) const;
  [[nodiscard]] Name database_name(Oid database) const;
};

}  // namespace pool_manager::core
