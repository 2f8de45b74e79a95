#include "core/session_state/readiness.h"

#include <tuple>

namespace pool_manager::core {

struct Readiness::Key {
  Oid role;
  Feature feature;
  bool other_applications;
  std::string_view application;

  // Negative if `row` comes first.
  [[nodiscard]] int compare(const FeatureUse& row) const {
    const auto theirs = std::tie(row.role, row.feature, row.other_applications);
    const auto ours = std::tie(role, feature, other_applications);
    if (theirs != ours) return theirs < ours ? -1 : 1;
    return row.application.view().compare(application);
  }
};

FeatureUse* Readiness::place_of(const Key& key) {
  return std::partition_point(rows_.data(), rows_.data() + size_,
                              [&](const FeatureUse& row) { return key.compare(row) < 0; });
}

bool Readiness::has_room_for_name(Oid role) const {
  const auto rows_before = [&](uint64_t limit) {
    return std::partition_point(rows().begin(), rows().end(),
                                [&](const FeatureUse& row) { return row.role < limit; });
  };
  return size_ < kNamedCapacity &&
         static_cast<size_t>(rows_before(uint64_t{role} + 1) - rows_before(role)) < kNamedPerRole;
}

FeatureUse* Readiness::record(Oid role, std::string_view application, Feature feature, Time now) {
  const Name name = application;
  Key key{role, feature, false, name.view()};
  FeatureUse* const end = rows_.data() + size_;
  FeatureUse* row = place_of(key);
  const auto found = [&] { return row != end && key.compare(*row) == 0; };
  if (!found() && !has_room_for_name(role)) {
    key = {role, feature, true, ""};
    row = place_of(key);
  }
  if (found()) {
    ++row->count;
    row->last_at = now;
    return nullptr;
  }
  if (size_ == kCapacity) {
    ++unrecorded_;
    return nullptr;
  }
  std::move_backward(row, end, end + 1);
  ++size_;
  *row = {role, feature, key.other_applications, key.application, 1, now, now, {}, {}};
  return row;
}

void Readiness::forget(Oid role) {
  size_ = std::remove_if(rows_.data(), rows_.data() + size_,
                         [&](const FeatureUse& row) { return row.role == role; }) -
          rows_.data();
}

}  // namespace pool_manager::core
