#include "core/policy/setting.h"

#include <algorithm>

namespace pool_manager::core {
namespace {

bool is_named(std::string_view typed, std::string_view name) {
  return std::ranges::equal(
      typed, name, [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; });
}

}  // namespace

const char* rule_name(Setting setting) {
  const SettingInfo& info = info_of(setting);
  return info.description != nullptr ? info.name + kSettingPrefix.size() : info.name;
}

std::optional<Setting> find_setting(const char* name) {
  for (const SettingInfo& info : kSettings) {
    if (is_named(name, info.name)) return info.setting;
  }
  if (is_named(name, kNativeTransactionTimeout)) return Setting::TransactionTimeout;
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
