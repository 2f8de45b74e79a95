#include "core/pooler/resizer.h"

#include <algorithm>
#include <utility>

namespace pool_manager::core::pooler {
namespace {

constexpr Clock::duration kQueueMemory = std::chrono::seconds(5);

bool within(std::optional<Clock::time_point> then, Clock::time_point now, Clock::duration span) {
  return then && now - *then < span;
}

}  // namespace

int Resizer::next_size(Clock::time_point now, int size, const Sample& sample) {
  const bool queue_persists = sample.has_queue && within(last_queue_, now, kQueueMemory);
  const int agreed = std::min(sample.target, target_at_last_queue_);
  if (sample.has_queue) {
    last_queue_ = now;
    target_at_last_queue_ = sample.target;
  }
  if (sample.target * 4 < size * 3) return shrink(now, size, sample);
  surplus_.reset();
  if (queue_persists && agreed * 10 > size * 11) return grow(now, size, agreed);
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

int Resizer::shrink(Clock::time_point now, int size, const Sample& sample) {
  const Clock::duration elapsed = now - std::exchange(last_surplus_, now);
  highest_target_ = surplus_ ? std::max(highest_target_, sample.target) : sample.target;
  surplus_ = surplus_ ? *surplus_ + elapsed / (sample.surplus_harms ? 1 : kLeniency)
                      : Clock::duration::zero();
  if (*surplus_ < patience_) return size;
  surplus_ = patience_ * 2 / 3;  // a further step comes sooner: the surplus has already lasted
  last_step_ = last_shrink_ = now;
  const int smaller = std::max({highest_target_, size * 2 / 3, 1});
  highest_target_ = sample.target;
  return smaller;
}

}  // namespace pool_manager::core::pooler
