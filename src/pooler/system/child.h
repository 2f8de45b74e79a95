// A child process that cannot outlive its parent, and whose output never makes it wait.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/pooler/backoff.h"

namespace pool_manager {

using core::pooler::Clock;

class Child {
 public:
  // The first argument is the program's path. Throws std::system_error if no process can be made.
  explicit Child(std::vector<std::string> arguments);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();  // kills it

  [[nodiscard]] pid_t pid() const { return pid_; }
  void signal(int number) const;
  // Whether a signal is still waiting for it, as for a process that is stopped or stuck.
  [[nodiscard]] bool has_not_taken(int number) const;

  [[nodiscard]] Clock::duration cpu_time() const;  // zero once it has ended

  // The complete lines that it has written since the last call.
  std::vector<std::string> take_lines();

  // How it ended, in words, once it has.
  const std::optional<std::string>& outcome();

  // Everything it writes until it ends or the time is over.
  std::string output_within(Clock::duration time);

 private:
  bool read_output();

  pid_t pid_ = 0;
  int output_ = -1;
  std::string unread_;
  std::optional<std::string> outcome_;
};

// How many files a child may have open.
int child_file_limit();

}  // namespace pool_manager
