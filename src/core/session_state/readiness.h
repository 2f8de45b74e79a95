// How often each role and application used each feature. Fixed in size, for shared memory.
#pragma once

#include <span>

#include "core/clock.h"
#include "core/policy/setting.h"
#include "core/session_state/feature.h"
#include "core/text.h"

namespace pool_manager::core {

struct FeatureUse {
  Oid role = 0;
  Feature feature{};
  bool other_applications = false;  // stands for those that got no row of their own
  Name application;
  int64_t count = 0;
  Time first_at;
  Time last_at;
  Name subject;  // the setting, channel, table and so on, in the example
  FixedText<256> example;
};

class Readiness {
 public:
  static constexpr size_t kCapacity = 1024;
  // Clients choose application names, so these may not use up the table.
  static constexpr size_t kNamedCapacity = kCapacity * 3 / 4;
  static constexpr size_t kNamedPerRole = 64;

  // Returns the row if it is new, for the caller to fill in the example.
  FeatureUse* record(Oid role, std::string_view application, Feature feature, Time now);
  void forget(Oid role);
  void clear() { size_ = unrecorded_ = 0; }

  [[nodiscard]] std::span<const FeatureUse> rows() const { return {rows_.data(), size_}; }
  // Uses that found the table full. After one, a role without rows may not be clean.
  [[nodiscard]] size_t unrecorded() const { return unrecorded_; }

 private:
  struct Key;
  FeatureUse* place_of(const Key& key);
  [[nodiscard]] bool has_room_for_name(Oid role) const;

  size_t size_ = 0;
  size_t unrecorded_ = 0;
  std::array<FeatureUse, kCapacity> rows_{};  // in the order of their keys
};

}  // namespace pool_manager::core
