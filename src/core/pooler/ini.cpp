#include "core/pooler/ini.h"

#include <algorithm>
#include <stdexcept>

namespace pool_manager::core::pooler {
namespace {

constexpr const char* kOtherDatabases = "*";

bool is_key(const std::string& name) {
  return std::ranges::all_of(name, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.' || c == '-';
  });
}

std::string line(const std::string& key, const std::string& value) {
  if (value.contains('\n')) {
    throw std::invalid_argument("the value of " + key + " contains a line break");
  }
  return key + " = " + value + "\n";
}

// The roles whose mode cannot go on a line of their own, and so comes from their databases.
std::set<const Role*> roles_following_databases(const std::vector<Pool>& pools) {
  std::map<const Role*, PoolMode> first_mode;
  std::set<const Role*> roles;
  for (const Pool& pool : pools) {
    const PoolMode first = first_mode.emplace(pool.role, pool.mode).first->second;
    if (first != pool.mode || !is_key(pool.role->name)) roles.insert(pool.role);
  }
  return roles;
}

struct Share {
  int size = 0;
  int reserve = 0;
};

Share share_of(const Pool& pool, const IniSpec& spec, int process) {
  const int processes = std::max(1, static_cast<int>(spec.peer_folders.size()));
  const auto part = [&](int all) { return (all + processes - 1 - process) / processes; };
  return {part(pool.size), part(pool.reserve)};
}

struct RoleLine {
  const Role* role = nullptr;
  PoolMode mode = PoolMode::Session;
  int in_use = 0;   // connections of its pools that are in use
  int largest = 0;  // of its pools
  std::set<int> sizes_in_use;

  [[nodiscard]] int cap() const { return in_use > 0 ? in_use : largest; }
  [[nodiscard]] bool has_one_size(Version version) const {
    return version.has_user_pool_size() && sizes_in_use.size() == 1 && is_key(role->name);
  }
};

struct DatabaseLine {
  Share share;
  std::optional<PoolMode> mode;
  int epoch = 0;
  bool uses_defaults = false;  // for its share and mode
};

using RoleLines = std::map<std::string, RoleLine>;

RoleLines role_lines(const std::vector<Pool>& pools, const IniSpec& spec, int process) {
  RoleLines lines;
  for (const Pool& pool : pools) {
    const Share share = share_of(pool, spec, process);
    RoleLine& entry = lines[pool.role->name];
    entry.role = pool.role;
    entry.mode = pool.mode;
    entry.largest = std::max(entry.largest, share.size);
    if (!pool.in_use) continue;
    entry.in_use += share.size + share.reserve;
    entry.sizes_in_use.insert(share.size);
  }
  return lines;
}

std::string database_text(const DatabaseLine& database, const IniSpec& spec) {
  std::vector<std::string> words = {"host=" + enclosed(spec.host, '\''),
                                    "port=" + std::to_string(spec.port)};
  if (!database.uses_defaults) {
    const Share& share = database.share;
    if (share.size > 0) words.push_back("pool_size=" + std::to_string(share.size));
    words.push_back("reserve_pool=" + std::to_string(share.reserve));
    if (database.mode) words.push_back(std::string("pool_mode=") + mode_name(*database.mode));
  }
  if (!spec.application_name.empty()) words.push_back("application_name=" + spec.application_name);
  if (database.epoch > 0) {
    words.push_back("connect_query='/* pool_manager " + std::to_string(database.epoch) + " */'");
  } else if (spec.declares_carrying) {
    words.emplace_back("connect_query='SET pool_manager.settings_follow = on'");
  }
  return joined(words, " ");
}

// Any change to the line of the other databases would replace all their connections.
void move_to_defaults(DatabaseLine& database, Options& options) {
  database.uses_defaults = true;
  if (database.share.size > 0) options["default_pool_size"] = std::to_string(database.share.size);
  options["reserve_pool_size"] = std::to_string(database.share.reserve);
  if (database.mode) options["pool_mode"] = mode_name(*database.mode);
}

std::string databases_section(const std::vector<Pool>& pools, const RoleLines& roles,
                              const IniSpec& spec, int process, Options& options) {
  const std::set<const Role*> followers = roles_following_databases(pools);
  std::map<std::string, DatabaseLine> databases;
  if (spec.any_database) databases[kOtherDatabases];
  for (const Pool& pool : pools) {
    DatabaseLine& database = databases[database_key(pool.database)];
    const Share share = share_of(pool, spec, process);
    if (!roles.at(pool.role->name).has_one_size(spec.version)) {
      database.share.size = std::max(database.share.size, share.size);
    }
    database.share.reserve = std::max(database.share.reserve, share.reserve);
    if (followers.contains(pool.role)) database.mode = pool.mode;
  }
  // These stay after their last pool has gone: removing a line would cut running transactions.
  for (const auto& [name, epoch] : spec.epochs) {
    int& latest = databases[database_key(name)].epoch;
    latest = std::max(latest, epoch);
  }
  if (!spec.any_database && databases.contains(kOtherDatabases)) {
    move_to_defaults(databases[kOtherDatabases], options);
  }
  std::string text = "[databases]\n";
  for (const auto& [key, database] : databases) text += line(key, database_text(database, spec));
  return text;
}

std::string users_section(const std::vector<Pool>& pools, const RoleLines& roles, Version version) {
  const std::set<const Role*> followers = roles_following_databases(pools);
  std::string text = "\n[users]\n";
  for (const auto& [name, role] : roles) {
    if (!is_key(name)) continue;
    std::string value = "max_user_connections=" + std::to_string(role.cap());
    if (!followers.contains(role.role)) value += std::string(" pool_mode=") + mode_name(role.mode);
    if (role.has_one_size(version)) {
      value += " pool_size=" + std::to_string(*role.sizes_in_use.begin());
    }
    text += line(name, value);
  }
  return text;
}

// One cap serves all roles without a line: the mean of theirs, so that their sum still holds.
void cap_the_rest(const RoleLines& roles, Options& options) {
  int count = 0;
  int sum = 0;
  for (const auto& [name, role] : roles) {
    if (is_key(name)) continue;
    ++count;
    sum += role.cap();
  }
  if (count > 0) options["max_user_connections"] = std::to_string(sum / count);
}

std::string peers_section(const IniSpec& spec) {
  std::string text = "\n[peers]\n";
  int id = 0;
  for (const std::string& folder : spec.peer_folders) {
    text += line(std::to_string(++id),
                 "host=" + enclosed(folder, '\'') + " port=" + spec.options.at("listen_port"));
  }
  return text;
}

}  // namespace

std::string database_key(const std::string& name) { return is_key(name) ? name : kOtherDatabases; }

bool is_expressible(const Pool& pool) {
  return pool.database != "pgbouncer" &&
         (pool.database + pool.role->name).find_first_of("\n\r") == std::string::npos;
}

std::vector<Problem> settle_modes(std::vector<Pool>& pools) {
  const std::set<const Role*> followers = roles_following_databases(pools);
  std::map<std::string, PoolMode> modes;
  for (const Pool& pool : pools) {
    if (!followers.contains(pool.role)) continue;
    PoolMode& mode = modes.emplace(database_key(pool.database), pool.mode).first->second;
    mode = std::min(mode, pool.mode);
  }
  std::vector<Problem> problems;
  for (Pool& pool : pools) {
    if (!followers.contains(pool.role)) continue;
    const PoolMode mode = modes.at(database_key(pool.database));
    if (mode == pool.mode) continue;
    problems.push_back({false, "pooler_mode_conflict", pool.label(),
                        std::string("the pool runs in ") + mode_name(mode) + " mode instead of " +
                            mode_name(pool.mode) +
                            ": it has to share its database's mode with another role",
                        alter_pool(pool, "pool_mode", mode_name(mode))});
    pool.mode = mode;
  }
  return problems;
}

std::string render_ini(const std::vector<Pool>& pools, const IniSpec& spec, int process) {
  const RoleLines roles = role_lines(pools, spec, process);
  Options options = spec.options;
  cap_the_rest(roles, options);
  std::string text = databases_section(pools, roles, spec, process, options) +
                     users_section(pools, roles, spec.version);
  if (!spec.peer_folders.empty()) {
    text += peers_section(spec);
    options["peer_id"] = std::to_string(process + 1);
    options["so_reuseport"] = "1";
  }
  text += "\n[pgbouncer]\n";
  for (const auto& [name, value] : options) text += line(name, value);
  return text;
}

}  // namespace pool_manager::core::pooler
