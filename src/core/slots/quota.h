// Reservations and caps, and which of them a session counts towards.
#pragma once

#include <span>

#include "core/policy/policy.h"

namespace pool_manager::core {

// The slot settings of one role or group. 0 is none.
struct Quota {
  Scope scope;
  int reserved = 0;
  int max_slots = 0;
};

// The quotas that one session counts towards. Fixed in size, for shared memory.
class Claim {
 public:
  static constexpr size_t kCapacity = 32;

  Claim() = default;
  // The role's own quotas and those of all its groups, the tightest caps first if there are too
  // many.
  Claim(const Catalog& catalog, Scope session, const Policy& policy);

  [[nodiscard]] std::span<const Quota> quotas() const { return {quotas_.data(), size_}; }

 private:
  size_t size_ = 0;
  std::array<Quota, kCapacity> quotas_{};
};

// Every role or group with a reservation or a cap, in order of scope.
std::vector<Quota> quotas_in(const Catalog& catalog);

int total_reserved(const Catalog& catalog);

}  // namespace pool_manager::core
