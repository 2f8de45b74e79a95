// The kinds of session state that transaction pooling breaks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace pool_manager::core {

enum class Feature : uint8_t {
  Set,
  SetConfig,
  SetRole,
  OversizedSettings,
  PrivilegedSetting,
  AdvisoryLock,
  Listen,
  TemporaryTable,
  HoldCursor,
  Prepare,
  Load,
  Currval,
};

struct FeatureInfo {
  const char* name;
  const char* phrase;  // as the subject of a message
  const char* replacement;
  bool can_follow = false;  // through a pooler that carries settings
};

inline constexpr std::array<FeatureInfo, 12> kFeatures{{
    {"SET", "a session-level SET", "Use SET LOCAL in each transaction, or ALTER ROLE ... SET.",
     true},
    {"set_config", "a session-level set_config",
     "Use set_config(name, value, true) in each transaction.", true},
    {"SET ROLE", "a session-level change of role", "Use SET LOCAL ROLE in each transaction.", true},
    {"oversized settings", "so large a set of session-level settings",
     "Use SET LOCAL or set_config(name, value, true) for large values."},
    {"privileged setting", "a session-level setting that the client could not make itself",
     "Use SET LOCAL, or a SET clause on the function."},
    {"session advisory lock", "a session advisory lock",
     "Use pg_advisory_xact_lock or pg_try_advisory_xact_lock inside a transaction."},
    {"LISTEN", "LISTEN", "Listen on a direct connection. NOTIFY works through the pooler."},
    {"temporary table", "a temporary object that outlives its transaction",
     "Use CREATE TEMPORARY TABLE ... ON COMMIT DROP inside a transaction."},
    {"WITH HOLD cursor", "a WITH HOLD cursor",
     "Use a cursor without WITH HOLD inside one transaction, or keyset pagination."},
    {"PREPARE", "SQL PREPARE", "Use the driver's protocol-level prepared statements."},
    {"LOAD", "LOAD", "Use ALTER ROLE ... SET session_preload_libraries."},
    {"currval", "currval or lastval across transactions",
     "Use INSERT ... RETURNING, or call nextval in the same transaction."},
}};

constexpr const FeatureInfo& info_of(Feature feature) {
  return kFeatures[static_cast<size_t>(feature)];
}

}  // namespace pool_manager::core
