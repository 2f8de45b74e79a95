// The role settings that make up a policy. This table drives their definition, parsing and output.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace pool_manager::core {

using Oid = unsigned int;

// The timeouts come first, so that they index arrays of kTimeoutCount.
enum class Setting : uint8_t {
  StatementTimeout,
  LockTimeout,
  IdleInTransactionTimeout,
  IdleSessionTimeout,
  TransactionTimeout,
  IdleBlockerTimeout,
  Baseline,
  MayRaiseLockTimeout,
  ReservedSlots,
  MaxSlots,
  MaxActive,
  QueueTimeout,
  PoolMode,
  PoolSize,
  SessionState,
};
inline constexpr size_t kTimeoutCount = 6;
inline constexpr size_t kSettingCount = 15;

constexpr size_t index_of(Setting setting) { return static_cast<size_t>(setting); }
constexpr bool is_timeout(Setting setting) { return index_of(setting) < kTimeoutCount; }

// Choices are listed from the loosest to the strictest.
enum class Baseline : uint8_t { Exempt, Observe, Enforce };
enum class PoolMode : uint8_t { Off, Session, Transaction, Statement };
// Auto rejects on the managed pooler's transaction and statement pools, and allows elsewhere.
enum class SessionState : uint8_t { Allow, Warn, Auto, Reject };

enum class ValueKind : uint8_t { Milliseconds, Count, CountOrAuto, Flag, Choice };

struct SettingInfo {
  Setting setting;
  const char* name;
  ValueKind kind;
  int default_value;
  const char* description;  // null for PostgreSQL's own settings
  std::array<const char*, 4> choices{};
};

inline constexpr std::array<SettingInfo, kSettingCount> kSettings{{
    {Setting::StatementTimeout, "statement_timeout", ValueKind::Milliseconds, 0, nullptr},
    {Setting::LockTimeout, "lock_timeout", ValueKind::Milliseconds, 0, nullptr},
    {Setting::IdleInTransactionTimeout, "idle_in_transaction_session_timeout",
     ValueKind::Milliseconds, 0, nullptr},
    {Setting::IdleSessionTimeout, "idle_session_timeout", ValueKind::Milliseconds, 0, nullptr},
    {Setting::TransactionTimeout, "pool_manager.transaction_timeout", ValueKind::Milliseconds, 0,
     "Longest transaction of an enforced role; 0 is no limit."},
    {Setting::IdleBlockerTimeout, "pool_manager.idle_blocker_timeout", ValueKind::Milliseconds, 0,
     "How long an idle transaction of an enforced role may make others wait; 0 is no limit."},
    {Setting::Baseline,
     "pool_manager.baseline",
     ValueKind::Choice,
     static_cast<int>(Baseline::Observe),
     "Whether the role's timeouts are observed, enforced, or the role is exempt.",
     {"exempt", "observe", "enforce"}},
    {Setting::MayRaiseLockTimeout, "pool_manager.may_raise_lock_timeout", ValueKind::Flag, 0,
     "Makes the lock_timeout set beside it a default rather than a ceiling."},
    {Setting::ReservedSlots, "pool_manager.reserved_slots", ValueKind::Count, 0,
     "Connections kept free for the role and its members."},
    {Setting::MaxSlots, "pool_manager.max_slots", ValueKind::Count, 0,
     "Most connections that the role and its members may hold; 0 is no cap."},
    {Setting::MaxActive, "pool_manager.max_active", ValueKind::Count, 0,
     "Most transactions that the role and its members run at once; 0 is no limit."},
    {Setting::QueueTimeout, "pool_manager.queue_timeout", ValueKind::Milliseconds, 5000,
     "Longest wait in the role's queue; 0 is no limit."},
    {Setting::PoolMode,
     "pool_manager.pool_mode",
     ValueKind::Choice,
     0,
     "Lets the role use the managed pooler, in this mode.",
     {"off", "session", "transaction", "statement"}},
    {Setting::PoolSize, "pool_manager.pool_size", ValueKind::CountOrAuto, 0,
     "Size of the role's pools in the managed pooler: auto or a number."},
    {Setting::SessionState,
     "pool_manager.session_state",
     ValueKind::Choice,
     static_cast<int>(SessionState::Auto),
     "What happens to session state that transaction pooling breaks.",
     {"allow", "warn", "auto", "reject"}},
}};

inline constexpr std::array<Setting, kTimeoutCount> kTimeouts{
    Setting::StatementTimeout,   Setting::LockTimeout,        Setting::IdleInTransactionTimeout,
    Setting::IdleSessionTimeout, Setting::TransactionTimeout, Setting::IdleBlockerTimeout};

inline constexpr std::string_view kSettingPrefix = "pool_manager.";

// PostgreSQL 17's own name for the limit that pool_manager.transaction_timeout sets.
inline constexpr const char* kNativeTransactionTimeout = "transaction_timeout";

constexpr const SettingInfo& info_of(Setting setting) { return kSettings[index_of(setting)]; }

// The setting's name without the prefix, as events and errors call the rule.
const char* rule_name(Setting setting);

// Looks a setting up by name, in any letter case.
std::optional<Setting> find_setting(const char* name);

// Whether `a` binds more than `b`. For amounts, 0 means no limit and is the loosest.
bool stricter(Setting setting, int a, int b);

// The settings stored at one place: a role, a database, both, or the configuration file.
class Settings {
 public:
  [[nodiscard]] std::optional<int> get(Setting setting) const { return values_[index_of(setting)]; }
  // Keeps the stricter value when a setting is given under two names.
  void set(Setting setting, int value);

 private:
  std::array<std::optional<int>, kSettingCount> values_{};
};

}  // namespace pool_manager::core
