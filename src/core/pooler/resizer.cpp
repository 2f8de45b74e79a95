#include "core/pooler/resizer.h"

namespace pool_manager::core::pooler {
namespace {

constexpr Clock::duration kQueueMemory = std::chrono::seconds(5);

bool within(std::optional<Clock::time_point> then, Clock::time_point now, Clock::duration span) {
  return then && now - *then < span;
}

}  // namespace

int Resizer::next_size(Clock::time_point now, int size, int target, bool has_queue) {
  const bool queue_persists = has_queue && within(last_queue_, now, kQueueMemory);
  if (has_queue) last_queue_ = now;
  if (target * 4 < size * 3) return shrink(now, size, target);
  surplus_since_.reset();
  if (queue_persists && target * 10 > size * 11) return grow(now, size, target);
  return size;
}

int Resizer::grow(Clock::time_point now, int size, int target) {
  if (within(last_step_, now, kBetweenSteps)) return size;
  if (within(last_shrink_, now, kLongestPatience)) {
    patience_ = std::min(patience_ * 2, kLongestPatience);
  } else if (last_shrink_) {
    patience_ = kPatience;
  }
  last_shrink_.reset();
  last_step_ = now;
  return std::min(target, size * 2);
}

int Resizer::shrink(Clock::time_point now, int size, int target) {
  highest_target_ = surplus_since_ ? std::max(highest_target_, target) : target;
  if (!surplus_since_) surplus_since_ = now;
  if (within(surplus_since_, now, patience_)) return size;
  // A further step comes sooner: the surplus has already lasted.
  surplus_since_ = now - patience_ * 2 / 3;
  last_step_ = last_shrink_ = now;
  const int smaller = std::max({highest_target_, size * 2 / 3, 1});
  highest_target_ = target;
  return smaller;
}

}  // namespace pool_manager::core::pooler
