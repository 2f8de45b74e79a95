#include "console/survey.h"

extern "C" {
#include "access/xact.h"
#include "nodes/pg_list.h"
}

#include "console/setting.h"
#include "pooler/managed.h"

namespace pool_manager {
namespace {

using std::chrono::milliseconds;

// A procedure that polls is one long statement, and must see a pooler come back.
constexpr std::chrono::seconds kRetryAfter{5};

struct Failure {
  const char* pooler;
  const char* error;
  milliseconds patience;
};

class Failures {
 public:
  void forget_old() {
    if (memory_ == nullptr) {
      memory_ = AllocSetContextCreate(TopMemoryContext, "pooler failures", ALLOCSET_SMALL_SIZES);
    }
    const TimestampTz statement = GetCurrentStatementStartTimestamp();
    if (statement == statement_ && current_time() - latest_ < kRetryAfter) return;
    statement_ = statement;
    failures_ = NIL;
    MemoryContextReset(memory_);
  }

  // Missing a short deadline says nothing about a longer one.
  [[nodiscard]] const char* find(const char* pooler, milliseconds patience) const {
    for (int i = 0; i < list_length(failures_); i++) {
      const auto* failure = static_cast<const Failure*>(list_nth(failures_, i));
      if (failure->patience >= patience && strcmp(failure->pooler, pooler) == 0) {
        return pstrdup(failure->error);
      }
    }
    return nullptr;
  }

  void add(const char* pooler, const char* error, milliseconds patience) {
    MemoryContext outer = MemoryContextSwitchTo(memory_);
    Failure* failure = allocate<Failure>(1).data();
    *failure = {pstrdup(pooler), pstrdup(error), patience};
    failures_ = lappend(failures_, failure);
    latest_ = current_time();
    MemoryContextSwitchTo(outer);
  }

 private:
  MemoryContext memory_ = nullptr;
  TimestampTz statement_ = 0;
  Time latest_;
  List* failures_ = NIL;
};

Failures failures;

}  // namespace

std::span<Answer> survey(ConsoleCommands commands, milliseconds timeout) {
  const std::span<Console> managed = managed_consoles();
  const std::span<Console> others = configured_consoles();
  const size_t count = managed.size() + others.size();
  if (count == 0) return {};

  failures.forget_old();
  const std::span<Answer> answers = allocate<Answer>(count);
  const std::span<Console> to_ask = allocate<Console>(count);
  int asked = 0;
  for (size_t i = 0; i < count; i++) {
    const bool is_managed = i < managed.size();
    const Console& console = is_managed ? managed[i] : others[i - managed.size()];
    const char* known_error = failures.find(console.name, timeout);
    answers[i] = {console.name, is_managed, known_error != nullptr, {known_error, false, nullptr}};
    if (known_error == nullptr) to_ask[asked++] = console;
  }

  const ConsoleReply* reply = ask_consoles(to_ask.first(asked), commands, timeout);
  for (Answer& answer : answers) {
    if (answer.repeated) continue;
    answer.reply = *reply++;
    if (answer.reply.error != nullptr) failures.add(answer.pooler, answer.reply.error, timeout);
  }
  return answers;
}

}  // namespace pool_manager
