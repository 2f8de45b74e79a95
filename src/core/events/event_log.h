// The most recent actions and breaches, with repeats folded. Fixed in size, for shared memory.
#pragma once

#include <cstdint>
#include <string>

#include "core/clock.h"
#include "core/text.h"

namespace pool_manager::core {

struct Event {
  Time at;
  Time last_at;    // of the latest repeat
  Duration age{};  // of what broke the rule
  int64_t count = 1;
  int32_t pid = 0;
  int32_t victims = 0;  // sessions that were waiting on it
  FixedText<16> action;
  FixedText<40> rule;
  Name role;
  Name database;
  Name application;
  FixedText<256> detail;
};

// The event as one line for the server log.
std::string log_line(const Event& event, int64_t repeats);

class EventLog {
 public:
  static constexpr size_t kCapacity = 1024;
  // Repeats fold into an event for this long, and are then summed up in the server log.
  static constexpr Duration kFoldWindow = std::chrono::seconds(60);

  // Folds an event into an earlier one with the same action, rule, role and database if that
  // has the same pid, or if `distinct` such events are in the window already.
  void record(const Event& event, int distinct);
  // Adds an event of an earlier run of the server before all others, if there is room.
  void restore(const Event& event);
  void clear() { size_ = 0; }

  [[nodiscard]] size_t size() const { return size_; }
  // Oldest first.
  const Event& operator[](size_t index) const { return entries_[position(index)].event; }

  struct Unlogged {
    Event event;
    int64_t repeats;  // 0 for the first occurrence
  };
  // Whether take_unlogged could return something.
  [[nodiscard]] bool has_unlogged(Time now) const { return log_due_ != kNoTime && log_due_ <= now; }
  bool take_unlogged(Time now, Unlogged& out);

 private:
  struct Entry {
    int64_t logged = 0;
    Event event;
  };

  [[nodiscard]] size_t position(size_t index) const {
    return (end_ + kCapacity - size_ + index) % kCapacity;
  }
  void append(const Entry& entry);
  void schedule(const Entry& entry);
  static Time log_time(const Entry& entry);

  size_t end_ = 0;
  size_t size_ = 0;
  Time log_due_;
  std::array<Entry, kCapacity> entries_{};
};

}  // namespace pool_manager::core
