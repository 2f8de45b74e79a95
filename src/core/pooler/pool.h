// The terms shared by everything that plans the managed PgBouncer.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/policy/catalog.h"

namespace pool_manager::core::pooler {

const char* mode_name(PoolMode mode);

struct Problem {
  bool critical = false;  // clients cannot get in
  std::string code;
  std::string subject;
  std::string detail;
  std::string fix;  // SQL

  bool operator==(const Problem& other) const;
};

struct Role {
  Oid oid = 0;
  std::string name;
  std::string secret;            // as in pg_authid; empty without a password that is valid now
  std::set<std::string> groups;  // the roles it is a member of, at any depth, and itself
};

// One role in one database. Sizes count the server connections of all processes together.
struct Pool {
  Oid database_oid = 0;
  std::string database;
  const Role* role = nullptr;
  PoolMode mode = PoolMode::Transaction;
  bool fixed = false;   // pool_size is a number
  bool in_use = false;  // it has, or just had, clients or server connections
  int wanted = 1;
  int size = 0;                 // what the limits leave of `wanted`
  int reserve = 0;              // opened on top of `size` for clients that have waited a while
  bool sized_for_role = false;  // pool_size is set for all of the role's databases
  bool contested = false;       // a limit that it counts towards keeps some pool in use short

  [[nodiscard]] Scope scope() const { return {role->oid, database_oid}; }
  [[nodiscard]] std::string label() const { return role->name + " in " + database; }
};

// A fix that SQL alone cannot make: the instruction as a comment, then a reload.
std::string then_reload(std::string instruction);

// ALTER ROLE ... [IN DATABASE ...] SET pool_manager.<setting> = <value>;
std::string alter_pool(const Pool& pool, std::string_view setting, std::string_view value,
                       bool whole_role = false);

std::string joined(const std::vector<std::string>& items, std::string_view separator);

}  // namespace pool_manager::core::pooler
