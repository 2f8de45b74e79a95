#include "core/events/event_log.h"

namespace pool_manager::core {
namespace {

bool same_kind(const Event& a, const Event& b) {
  return a.rule == b.rule && a.role == b.role && a.action == b.action && a.database == b.database;
}

}  // namespace

std::string log_line(const Event& event, int64_t repeats) {
  std::string line = std::string("pool_manager: ") + event.action.c_str() + ": role \"" +
                     event.role.c_str() + "\", rule " + event.rule.c_str();
  if (repeats > 0) return printable(line + ": repeated " + std::to_string(repeats) + " more times");
  return printable(line + ", database \"" + event.database.c_str() + "\", pid " +
                   std::to_string(event.pid) + ", age " + format_age(event.age) + ", victims " +
                   std::to_string(event.victims) + ": " + event.detail.c_str());
}

void EventLog::record(const Event& event, int distinct) {
  Entry* target = nullptr;
  int alike = 0;
  for (size_t i = size_; i-- > 0 && alike < distinct;) {
    Entry& entry = entries_[position(i)];
    if (event.at - entry.event.at >= kFoldWindow) break;
    if (!same_kind(entry.event, event)) continue;
    const bool same_session = event.pid != 0 && entry.event.pid == event.pid;
    if (target == nullptr || same_session) target = &entry;
    alike = same_session ? distinct : alike + 1;
  }
  if (target == nullptr || alike < distinct) {
    Entry entry{0, event};
    entry.event.last_at = event.at;
    append(entry);
    return;
  }
  target->event.count += 1;
  target->event.last_at = event.at;
  target->event.age = std::max(target->event.age, event.age);
  target->event.victims = std::max(target->event.victims, event.victims);
  schedule(*target);
}

void EventLog::restore(const Event& event) {
  if (size_ == kCapacity) return;
  ++size_;
  entries_[position(0)] = {event.count, event};
}

void EventLog::append(const Entry& entry) {
  entries_[end_] = entry;
  end_ = (end_ + 1) % kCapacity;
  size_ = std::min(size_ + 1, kCapacity);
  schedule(entry);
}

Time EventLog::log_time(const Entry& entry) {
  if (entry.logged == entry.event.count) return kNoTime;
  return entry.logged == 0 ? entry.event.at : entry.event.at + kFoldWindow;
}

void EventLog::schedule(const Entry& entry) {
  const Time due = log_time(entry);
  if (due != kNoTime && (log_due_ == kNoTime || due < log_due_)) log_due_ = due;
}

bool EventLog::take_unlogged(Time now, Unlogged& out) {
  log_due_ = kNoTime;
  for (size_t i = 0; i < size_; ++i) {
    Entry& entry = entries_[position(i)];
    schedule(entry);
    if (!has_unlogged(now)) continue;
    out = {entry.event, entry.logged == 0 ? 0 : entry.event.count - entry.logged};
    entry.logged = entry.logged == 0 ? 1 : entry.event.count;
    return true;
  }
  return false;
}

}  // namespace pool_manager::core
