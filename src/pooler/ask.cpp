#include "pooler/ask.h"

namespace pool_manager {

std::span<Answer> ask_processes(Supervisor& supervisor, bool (*is_wanted)(const PoolerProcess&),
                                const char* command, std::chrono::milliseconds timeout) {
  std::vector<PoolerProcess>& processes = supervisor.processes();
  const int total = static_cast<int>(processes.size());
  const std::span<Console> consoles = allocate<Console>(total);
  const std::span<Answer> answers = allocate<Answer>(total);
  int count = 0;
  for (int i = 0; i < total; ++i) {
    if (!is_wanted(processes[i])) continue;
    answers[count].process = &processes[i];
    consoles[count++] = console_of(i, total, supervisor.port());
  }
  const ConsoleReply* replies = ask_consoles(consoles.first(count), {command}, timeout);
  for (int i = 0; i < count; ++i) {
    answers[i].table = replies[i].error == nullptr ? replies[i].tables : nullptr;
  }
  return answers.first(count);
}

}  // namespace pool_manager
