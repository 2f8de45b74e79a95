// Who held the connection slots each time they ran out. An all-zero Shortages is empty.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/history/tally.h"
#include "core/text.h"

namespace pool_manager::core {

// The sessions of one application in one pool.
struct SlotHolder {
  Scope pool;
  Name application;
  std::int32_t sessions = 0;
  std::int32_t active = 0;
  std::int32_t idle = 0;
  std::int32_t idle_in_transaction = 0;
};

struct Shortage {
  std::int64_t at = 0;  // Unix seconds
  std::int32_t in_use = 0;
  std::uint32_t used = 0;
  std::array<SlotHolder, 16> holders;  // largest first; the last takes all that did not fit
};

// Groups single sessions by pool and application.
Shortage summarize_holders(std::int64_t at, std::vector<SlotHolder> sessions);

class Shortages {
 public:
  // While a server stays full, or keeps filling, the time between records doubles, so that the
  // record of how it began is not pushed out. A calm spell starts this over.
  static constexpr std::int64_t kFirstSpacing = 60;
  static constexpr std::int64_t kLongestSpacing = 3600;
  static constexpr std::int64_t kCalm = 300;

  // Call at each sample. True if a record should be added now.
  bool due(std::int64_t now, bool full);
  void add(const Shortage& shortage);
  [[nodiscard]] std::vector<Shortage> all() const;  // oldest first

  void clear();
  [[nodiscard]] std::string save() const;
  void restore(std::string_view bytes);  // throws DamagedState

 private:
  std::array<Shortage, 64> ring_;
  std::uint64_t added_;
  std::int64_t last_;
  std::int64_t last_full_;
  std::int64_t spacing_;
};

}  // namespace pool_manager::core
