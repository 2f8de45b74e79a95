#include "policy/role_settings.h"

#include "settings.h"

extern "C" {
#include "access/parallel.h"
#include "utils/builtins.h"
#include "utils/guc.h"
}

namespace pool_manager {
namespace {

using core::Setting;
using core::SettingInfo;
using core::ValueKind;

constexpr int kMaxCount = 262'143;  // the most connections that a server can have

struct Storage {
  int number;
  bool flag;
  char* text;
  std::array<config_enum_entry, 5> choices;
};
std::array<Storage, core::kSettingCount> storage;

void warn_if_set_for_session(GucSource source) {
  if (source != PGC_S_SESSION || InitializingParallelWorker) return;
  ereport(WARNING, (errmsg("this pool_manager setting has no effect when set for a session"),
                    errhint("Use ALTER ROLE ... SET.")));
}

template <class T>
bool check_place(T* /*value*/, void** /*extra*/, GucSource source) {
  warn_if_set_for_session(source);
  return true;
}

bool check_reservation(int* value, void** extra, GucSource source) {
  if (*value == 0 || source != PGC_S_FILE) return check_place(value, extra, source);
  GUC_check_errdetail("Slots are reserved for a role, with ALTER ROLE ... SET.");
  return false;
}

bool check_pool_size(char** value, void** extra, GucSource source) {
  if (parse_setting(Setting::PoolSize, *value)) return check_place(value, extra, source);
  GUC_check_errdetail("A pool size is \"auto\" or a whole number from 1 to %d.", kMaxCount);
  return false;
}

void define(const SettingInfo& info) {
  Storage& stored = storage[core::index_of(info.setting)];
  stored.number = info.default_value;
  switch (info.kind) {
    case ValueKind::Milliseconds:
      // The transaction limit is the one that a privileged session may set for itself.
      return DefineCustomIntVariable(
          info.name, info.description, nullptr, &stored.number, info.default_value, 0, INT_MAX,
          PGC_SUSET, GUC_UNIT_MS,
          info.setting == Setting::TransactionTimeout ? nullptr : check_place<int>, nullptr,
          nullptr);
    case ValueKind::Count:
      return DefineCustomIntVariable(
          info.name, info.description, nullptr, &stored.number, info.default_value, 0, kMaxCount,
          PGC_SUSET, 0,
          info.setting == Setting::ReservedSlots ? check_reservation : check_place<int>, nullptr,
          nullptr);
    case ValueKind::CountOrAuto:
      return DefineCustomStringVariable(info.name, info.description, nullptr, &stored.text, "auto",
                                        PGC_SUSET, 0, check_pool_size, nullptr, nullptr);
    case ValueKind::Flag:
      return DefineCustomBoolVariable(info.name, info.description, nullptr, &stored.flag, false,
                                      PGC_SUSET, 0, check_place<bool>, nullptr, nullptr);
    case ValueKind::Choice:
      for (size_t i = 0; i < info.choices.size(); ++i) {
        stored.choices[i] = {info.choices[i], static_cast<int>(i), false};
      }
      return DefineCustomEnumVariable(info.name, info.description, nullptr, &stored.number,
                                      info.default_value, stored.choices.data(), PGC_SUSET, 0,
                                      check_place<int>, nullptr, nullptr);
  }
}

std::optional<int> parse_number(const char* text, int unit, int least, int most) {
  int number = 0;
  const bool valid = parse_int(text, &number, unit, nullptr) && number >= least && number <= most;
  return valid ? std::optional(number) : std::nullopt;
}

}  // namespace

void define_role_settings() {
  for (const SettingInfo& info : core::kSettings) {
    if (info.description != nullptr) define(info);
  }
}

std::optional<int> parse_setting(Setting setting, const char* text) {
  const SettingInfo& info = core::info_of(setting);
  bool flag = false;
  switch (info.kind) {
    case ValueKind::Milliseconds:
      return parse_number(text, GUC_UNIT_MS, 0, INT_MAX);
    case ValueKind::Count:
      return parse_number(text, 0, 0, kMaxCount);
    case ValueKind::CountOrAuto:
      return pg_strcasecmp(text, "auto") == 0 ? 0 : parse_number(text, 0, 1, kMaxCount);
    case ValueKind::Flag:
      return parse_bool(text, &flag) ? std::optional<int>(flag) : std::nullopt;
    case ValueKind::Choice:
      break;
  }
  for (size_t i = 0; i < info.choices.size() && info.choices[i] != nullptr; ++i) {
    if (pg_strcasecmp(text, info.choices[i]) == 0) return static_cast<int>(i);
  }
  return std::nullopt;
}

core::ServerDefaults read_server_defaults() {
  core::ServerDefaults defaults;
  defaults.enabled = settings::enabled;
  const auto read = [&](const SettingInfo& info, const char* name) {
    const char* text = GetConfigOption(name, true, false);
    const std::optional<int> value =
        text != nullptr ? parse_setting(info.setting, text) : std::nullopt;
    if (value && *value != info.default_value) defaults.settings.set(info.setting, *value);
  };
  for (const SettingInfo& info : core::kSettings) read(info, info.name);
  read(core::info_of(Setting::TransactionTimeout), core::kNativeTransactionTimeout);
  return defaults;
}

}  // namespace pool_manager
