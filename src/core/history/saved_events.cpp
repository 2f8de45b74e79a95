#include "core/history/saved_events.h"

#include "core/history/bytes.h"

namespace pool_manager::core {
namespace {

template <typename... Texts>
void terminate_each(Texts&... texts) {
  ((texts = texts.view()), ...);
}

}  // namespace

std::string save_events(std::span<const Event> events) {
  std::string bytes;
  for (const Event& event : events) put(bytes, event);
  return bytes;
}

std::vector<Event> parse_events(std::string_view bytes) {
  std::vector<Event> events;
  while (!bytes.empty()) {
    Event& event = events.emplace_back(take<Event>(bytes));
    for (const Time time : {event.at, event.last_at}) {
      require_time(time.time_since_epoch() / std::chrono::seconds(1));
    }
    terminate_each(event.action, event.rule, event.role, event.database, event.application,
                   event.detail);
  }
  return events;
}

}  // namespace pool_manager::core
