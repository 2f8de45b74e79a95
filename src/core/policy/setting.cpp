#include "core/policy/setting.h"

#include <strings.h>

namespace pool_manager::core {

const char* rule_name(Setting setting) {
  const SettingInfo& info = info_of(setting);
  return info.description != nullptr ? info.name + kSettingPrefix.size() : info.name;
}

std::optional<Setting> find_setting(const char* name) {
  for (const SettingInfo& info : kSettings) {
    if (strcasecmp(name, info.name) == 0) return info.setting;
  }
  if (strcasecmp(name, kNativeTransactionTimeout) == 0) return Setting::TransactionTimeout;
  return std::nullopt;
}

bool stricter(Setting setting, int a, int b) {
  switch (info_of(setting).kind) {
    case ValueKind::Choice:
      return a > b;
    case ValueKind::Flag:
      return a < b;
    default:
      return a != 0 && (b == 0 || a < b);
  }
}

void Settings::set(Setting setting, int value) {
  std::optional<int>& stored = values_[index_of(setting)];
  if (!stored || stricter(setting, value, *stored)) stored = value;
}

}  // namespace pool_manager::core
