#include "core/history/shortages.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "core/history/bytes.h"

namespace pool_manager::core {
namespace {

auto identity(const SlotHolder& holder) {
  return std::tuple(holder.pool.database, holder.pool.role, holder.application.view());
}

void absorb(SlotHolder& into, const SlotHolder& more) {
  into.sessions += more.sessions;
  into.active += more.active;
  into.idle += more.idle;
  into.idle_in_transaction += more.idle_in_transaction;
}

}  // namespace

Shortage summarize_holders(std::int64_t at, std::vector<SlotHolder> sessions) {
  std::ranges::sort(sessions,
                    [](const auto& a, const auto& b) { return identity(a) < identity(b); });
  std::vector<SlotHolder> groups;
  for (const auto& session : sessions) {
    if (groups.empty() || identity(groups.back()) != identity(session)) {
      groups.push_back(session);
    } else {
      absorb(groups.back(), session);
    }
  }
  std::ranges::stable_sort(groups,
                           [](const auto& a, const auto& b) { return a.sessions > b.sessions; });

  Shortage shortage;
  shortage.at = at;
  for (const auto& group : groups) {
    shortage.in_use += group.sessions;
    if (shortage.used + 1 < shortage.holders.size()) {
      shortage.holders[shortage.used++] = group;
    } else {
      shortage.used = shortage.holders.size();
      absorb(shortage.holders.back(), group);
    }
  }
  return shortage;
}

bool Shortages::due(std::int64_t now, bool full) {
  if (!full) return false;
  if (std::abs(now - std::exchange(last_full_, now)) > kCalm) spacing_ = 0;
  if (std::abs(now - last_) < spacing_) return false;
  last_ = now;
  spacing_ = std::clamp(2 * spacing_, kFirstSpacing, kLongestSpacing);
  return true;
}

void Shortages::add(const Shortage& shortage) { ring_[added_++ % ring_.size()] = shortage; }

std::vector<Shortage> Shortages::all() const {
  std::vector<Shortage> found;
  for (auto i = added_ - std::min<std::uint64_t>(added_, ring_.size()); i < added_; ++i) {
    found.push_back(ring_[i % ring_.size()]);
  }
  return found;
}

void Shortages::clear() {
  added_ = 0;
  spacing_ = 0;
}

std::string Shortages::save() const {
  std::string bytes;
  for (const auto& shortage : all()) put(bytes, shortage);
  return bytes;
}

void Shortages::restore(std::string_view bytes) {
  clear();
  while (!bytes.empty()) {
    auto shortage = take<Shortage>(bytes);
    require_time(shortage.at);
    require_intact(shortage.used <= shortage.holders.size(), "a slot record is malformed");
    for (auto& holder : shortage.holders) holder.application = holder.application.view();
    add(shortage);
  }
}

}  // namespace pool_manager::core
