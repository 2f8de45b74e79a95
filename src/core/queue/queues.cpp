#include "core/queue/queues.h"

namespace pool_manager::core {

bool Queues::try_enter(int session) {
  const int index = seat(session).line;
  if (index == kNone || seat(session).place != kNone) return true;
  return (line(index).waiting == 0 || line(index).brisk) && take_place(session, index);
}

int Queues::leave(int session) {
  if (seat(session).place == kNone) return kNone;
  const int index = seat(session).place.exchange(kNone);
  if (index != kNone) --line(index).running;
  return index;
}

bool Queues::can_call(int index) const {
  return line(index).waiting > 0 && line(index).running < line(index).limit;
}

bool Queues::assign(int session, std::optional<QueueLimit> limit) {
  const int before = seat(session).line;
  if (before != kNone && limit && line(before).scope == limit->scope) {
    line(before).limit = limit->max_active;
    return false;
  }
  if (before == kNone && !limit) return false;

  withdraw(session);
  leave(session);
  if (before != kNone) {
    line(before).members -= 1;
    line(before).last_used = ++*serial_;
  }
  const int index = limit ? find_line(limit->scope) : kNone;
  if (limit) {
    line(index).members += 1;
    line(index).limit = limit->max_active;
  }
  seat(session).line = index;
  return true;
}

bool Queues::enter_or_wait(int session) {
  Seat& own = seat(session);
  if (own.standing == Standing::Waiting) return false;
  own.overtaken = own.standing.exchange(Standing::Outside) == Standing::Invited;
  if (try_enter(session) || (own.overtaken && take_place(session, own.line))) return true;
  if (!own.overtaken) own.ticket = ++*serial_;
  link(session, own.line);
  return false;
}

void Queues::withdraw(int session) {
  if (seat(session).standing == Standing::Waiting) unlink(session, Standing::Outside);
  seat(session).standing = Standing::Outside;
}

int Queues::call_next(int index) {
  const int first = line(index).head;
  if (first == kNone || !take_place(first, index)) return kNone;
  unlink(first, Standing::Outside);
  return first;
}

int Queues::hand_over(int index, Duration held, int statements) {
  Line& queue = line(index);
  queue.statement_time += (held / std::max(statements, 1) - queue.statement_time) / 8;
  queue.heavy = queue.statement_time > kHeavy;
  queue.credit = std::clamp(queue.credit + kBrief - held, Duration::zero(), 2 * kBriskCredit);
  update_pace(queue);
  if (!queue.brisk || !can_call(index)) return call_next(index);
  const int first = queue.head;
  unlink(first, Standing::Invited);
  return first;
}

bool Queues::force_in(int session) {
  const int index = seat(session).line;
  if (index == kNone || seat(session).place != kNone) return false;
  ++line(index).running;
  occupy(session, index);
  withdraw(session);
  return true;
}

// A queue that has no sessions keeps its line, and so its statistics, until the line is needed.
int Queues::find_line(Scope scope) {
  Line* spare = nullptr;
  for (Line& candidate : lines_) {
    if (candidate.scope == scope) return static_cast<int>(&candidate - lines_.data());
    if (candidate.members == 0 && (spare == nullptr || candidate.last_used < spare->last_used)) {
      spare = &candidate;
    }
    if (candidate.scope.role == kAny) break;
  }
  // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): there is a line for every seat
  spare->scope = scope;
  spare->stats = {};
  spare->credit = {};
  spare->brisk = false;
  spare->statement_time = {};
  spare->heavy = true;
  return static_cast<int>(spare - lines_.data());
}

bool Queues::take_place(int session, int index) {
  Line& queue = line(index);
  int running = queue.running;
  do {
    if (running >= queue.limit) return false;
  } while (!queue.running.compare_exchange_weak(running, running + 1));
  occupy(session, index);
  return true;
}

// The session may have been forced in at the same moment, and must count only once.
void Queues::occupy(int session, int index) {
  const int before = seat(session).place.exchange(index);
  if (before != kNone) --line(before).running;
}

// In order of tickets: a newcomer is last, and one that was overtaken is near the front.
void Queues::link(int session, int index) {
  Line& queue = line(index);
  Seat& own = seat(session);
  own.next = own.overtaken ? queue.head : kNone;
  while (own.next != kNone && seat(own.next).ticket < own.ticket) own.next = seat(own.next).next;
  int& from_behind = own.next != kNone ? seat(own.next).previous : queue.tail;
  own.previous = from_behind;
  from_behind = session;
  (own.previous != kNone ? seat(own.previous).next : queue.head) = session;
  own.standing = Standing::Waiting;
  ++queue.waiting;
  update_pace(queue);
}

void Queues::unlink(int session, Standing standing) {
  Seat& own = seat(session);
  Line& queue = line(own.line);
  (own.previous != kNone ? seat(own.previous).next : queue.head) = own.next;
  (own.next != kNone ? seat(own.next).previous : queue.tail) = own.previous;
  own.standing = standing;
  --queue.waiting;
  update_pace(queue);
}

void Queues::update_pace(Line& queue) {
  queue.brisk =
      queue.credit >= kBriskCredit && (queue.head == kNone || !seat(queue.head).overtaken);
}

}  // namespace pool_manager::core
