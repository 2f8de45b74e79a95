#include "core/policy/policy.h"

#include <algorithm>

#include "core/clock.h"

namespace pool_manager::core {
namespace {

// The stored settings that bear on one role in one database.
class Sources {
 public:
  Sources(const Catalog& catalog, Oid role, Oid database) : own_(catalog, role, database) {
    for (const Oid group : catalog.governing_groups(role)) {
      groups_.emplace_back(catalog, group, database);
    }
    if (database != kAny) {
      general_.push_back(
          {catalog.settings_of({kAny, database}), Level::Database, {kAny, database}});
    }
    general_.push_back({catalog.settings_of({}), Level::AllRoles, {}});
    general_.push_back({&catalog.server.settings, Level::Server, {}});
  }

  [[nodiscard]] std::optional<Value> own(Setting setting) const {
    return own_.find(setting, Level::Role);
  }

  [[nodiscard]] std::optional<Value> strictest_group(Setting setting) const {
    std::optional<Value> best;
    for (const Holder& group : groups_) {
      const std::optional<Value> value = group.find(setting, Level::Group);
      if (value && (!best || stricter(setting, value->amount, best->amount))) best = value;
    }
    return best;
  }

  [[nodiscard]] std::optional<Value> general(Setting setting) const {
    for (const Row& row : general_) {
      if (const std::optional<Value> value = row.find(setting)) return value;
    }
    return std::nullopt;
  }

  // One group's leave to raise its own lock timeout does not lift another group's.
  [[nodiscard]] int lock_ceiling(const Policy& policy) const {
    const Value& limit = policy[Setting::LockTimeout];
    const Value& may_raise = policy[Setting::MayRaiseLockTimeout];
    if (may_raise.amount == 0 || may_raise.level < limit.level) return limit.amount;
    if (may_raise.level != Level::Group || limit.level != Level::Group) return 0;
    int ceiling = 0;
    for (const Holder& group : groups_) {
      const int amount = group.amount(Setting::LockTimeout);
      if (group.amount(Setting::MayRaiseLockTimeout) == 0 &&
          stricter(Setting::LockTimeout, amount, ceiling)) {
        ceiling = amount;
      }
    }
    return ceiling;
  }

 private:
  struct Row {
    const Settings* settings;
    Level level;
    Scope scope;

    [[nodiscard]] std::optional<Value> find(Setting setting) const {
      const std::optional<int> amount = settings != nullptr ? settings->get(setting) : std::nullopt;
      return amount ? std::optional<Value>({*amount, level, scope}) : std::nullopt;
    }
  };

  // A role or group: its setting in the database beats its general one.
  class Holder {
   public:
    Holder(const Catalog& catalog, Oid role, Oid database)
        : scope_{role, database},
          in_database_(catalog.settings_of(scope_)),
          anywhere_(catalog.settings_of({role, kAny})) {}

    [[nodiscard]] std::optional<Value> find(Setting setting, Level level) const {
      const std::optional<Value> value = Row{in_database_, level, scope_}.find(setting);
      return value ? value : Row{anywhere_, level, {scope_.role, kAny}}.find(setting);
    }
    [[nodiscard]] int amount(Setting setting) const {
      return find(setting, Level::Group).value_or(Value{}).amount;
    }

   private:
    Scope scope_;
    const Settings* in_database_;
    const Settings* anywhere_;
  };

  Holder own_;
  std::vector<Holder> groups_;
  std::vector<Row> general_;
};

std::string quoted(const Name& name) { return "\"" + std::string(name.view()) + "\""; }

}  // namespace

bool Policy::has_limits() const {
  return baseline != Baseline::Exempt &&
         std::ranges::any_of(ceilings, [](int limit) { return limit != 0; });
}

bool Policy::exceeds_ceiling(Setting timeout, int requested) const {
  return baseline != Baseline::Exempt && stricter(timeout, ceiling(timeout), requested);
}

int Policy::effective(Setting timeout, std::optional<int> requested) const {
  if (!enforced()) return requested.value_or(stock[index_of(timeout)]);
  if (!requested) return (*this)[timeout].amount;
  return exceeds_ceiling(timeout, *requested) ? ceiling(timeout) : *requested;
}

bool Policy::operator==(const Policy& other) const {
  return enabled == other.enabled && superuser == other.superuser && ceilings == other.ceilings &&
         stock == other.stock && values == other.values;
}

Policy resolve(const Catalog& catalog, Oid role, Oid database) {
  const Sources sources(catalog, role, database);
  Policy policy;
  policy.enabled = catalog.server.enabled;
  policy.superuser = catalog.is_superuser(role);
  for (const SettingInfo& info : kSettings) {
    const Value fallback{info.default_value, Level::Default, {}};
    const Value general = sources.general(info.setting).value_or(fallback);
    const std::optional<Value> own = sources.own(info.setting);
    const Value inherited =
        policy.superuser ? fallback : sources.strictest_group(info.setting).value_or(general);
    const size_t index = index_of(info.setting);
    policy.values[index] = own.value_or(inherited);
    if (is_timeout(info.setting)) {
      policy.stock[index] = own.value_or(general).amount;
      policy.ceilings[index] = policy.values[index].amount;
    }
  }
  policy.ceilings[index_of(Setting::LockTimeout)] = sources.lock_ceiling(policy);
  const Value& baseline = policy[Setting::Baseline];
  policy.baseline = policy.superuser && baseline.level != Level::Role
                        ? Baseline::Exempt
                        : static_cast<Baseline>(baseline.amount);
  return policy;
}

std::string format_value(Setting setting, int amount) {
  const SettingInfo& info = info_of(setting);
  switch (info.kind) {
    case ValueKind::Milliseconds:
      return format_limit(std::chrono::milliseconds(amount));
    case ValueKind::Choice:
      return info.choices.at(amount);
    case ValueKind::Flag:
      return amount != 0 ? "on" : "off";
    case ValueKind::CountOrAuto:
      return amount == 0 ? "auto" : std::to_string(amount);
    case ValueKind::Count:
      break;
  }
  return std::to_string(amount);
}

std::string describe_source(const Catalog& catalog, const Value& value) {
  const std::string database = "database " + quoted(catalog.database_name(value.scope.database));
  switch (value.level) {
    case Level::Default:
      return "default";
    case Level::Server:
      return "postgresql.conf";
    case Level::AllRoles:
      return "all roles";
    case Level::Database:
      return std::string(database);
    case Level::Group:
    case Level::Role:
      break;
  }
  return (value.level == Level::Group ? "group " : "role ") +
         quoted(catalog.role_name(value.scope.role)) +
         (value.scope.database == kAny ? "" : " in " + database);
}

}  // namespace pool_manager::core
