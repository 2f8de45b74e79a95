// Who may run and who waits: a Line for each queue and a Seat for each session, in memory that
// the caller provides. Nothing here sleeps; the caller wakes the seats that it is told to.
//
// Locking: a role under its limit needs only the lock-free methods. The others need one exclusive
// lock. A line's `running` counts the seats whose `place` names it, and whoever exchanges a
// `place` settles the count. A leaver lowers `running` and then reads `waiting`; a joiner raises
// `waiting` and then reads `running`; so one of them sees that a waiter can be called.
#pragma once

#include <atomic>
#include <span>

#include "core/queue/limit.h"
#include "core/queue/wait_stats.h"

namespace pool_manager::core {

inline constexpr int kNone = -1;

struct alignas(64) Line {
  std::atomic<int> limit{0};
  std::atomic<int> running{0};
  std::atomic<int> waiting{0};
  std::atomic<bool> brisk{false};  // a newcomer may take a free place although others wait
  std::atomic<bool> heavy{true};   // its statements take longer than Queues::kHeavy, on average

  Scope scope;  // the role is kAny while the line has never been used
  int members = 0;
  int head = kNone;
  int tail = kNone;
  uint64_t last_used = 0;
  Duration credit{};          // grows while transactions are briefer than Queues::kBrief
  Duration statement_time{};  // a moving average
  WaitStats stats;
};

enum class Standing : uint8_t {
  Outside,
  Waiting,
  Invited,  // woken to take a place that is free, but not kept for it
};

struct alignas(64) Seat {
  std::atomic<int> line{kNone};   // the queue that limits the session
  std::atomic<int> place{kNone};  // the queue in which it counts as running
  std::atomic<Standing> standing{Standing::Outside};

  bool overtaken = false;  // it was invited and came too late
  int previous = kNone;
  int next = kNone;
  uint64_t ticket = 0;
};

class Queues {
 public:
  // A place that is kept for a sleeping process stands empty until that process gets a core, so
  // everyone behind has to sleep too, and the queue never clears. That costs more than the work
  // when transactions are this brief, and such a line turns brisk: waiters are woken in order,
  // but a session that is awake already may use the place meanwhile. No one is overtaken twice.
  static constexpr Duration kBrief = std::chrono::microseconds(500);
  static constexpr Duration kBriskCredit = 64 * kBrief;
  static constexpr Duration kHeavy = std::chrono::milliseconds(2);

  Queues() = default;
  // There must be at least as many lines as seats. `serial` is shared like them.
  Queues(std::span<Line> lines, std::span<Seat> seats, uint64_t* serial)
      : lines_(lines), seats_(seats), serial_(serial) {}

  [[nodiscard]] std::span<Line> lines() const { return lines_; }
  [[nodiscard]] Line& line(int index) const { return lines_[index]; }
  [[nodiscard]] Seat& seat(int index) const { return seats_[index]; }

  // Lock-free.

  // Whether the session may run: it has no limit, has a place, or has just taken one.
  bool try_enter(int session);
  // Gives up the session's place. Returns its line, or kNone if it had none.
  int leave(int session);
  [[nodiscard]] bool can_call(int index) const;

  // Under the lock.

  // Puts the session under a limit or none. If that moves it to another line, it loses its place
  // and its turn, and true is returned.
  bool assign(int session, std::optional<QueueLimit> limit);
  // Whether the session may run. If not, it is waiting, and asks again when it is woken.
  bool enter_or_wait(int session);
  void withdraw(int session);
  // Gives a free place to the first waiter. Returns that session, or kNone.
  int call_next(int index);
  // The same after a transaction that took `held`, but in a brisk line it only invites.
  int hand_over(int index, Duration held, int statements = 1);
  // Gives the session a place whatever the limit. Returns false if it needs none.
  bool force_in(int session);

 private:
  int find_line(Scope scope);
  bool take_place(int session, int index);
  void occupy(int session, int index);
  void link(int session, int index);
  void unlink(int session, Standing standing);
  void update_pace(Line& queue);

  std::span<Line> lines_;
  std::span<Seat> seats_;
  uint64_t* serial_ = nullptr;
};

}  // namespace pool_manager::core
