#include "console/lookup.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace pool_manager {

bool needs_lookup(const char* host) {
  if (host == nullptr || host[0] == '\0' || host[0] == '/' || host[0] == '@') return false;
  in6_addr address{};
  return inet_pton(AF_INET, host, &address) != 1 && inet_pton(AF_INET6, host, &address) != 1;
}

int HostLookup::start(const char* host) {
  initStringInfo(&received);
  const std::array<const char*, 5> arguments{"getent", "ahosts", "--", host, nullptr};
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return errno;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t spawned = 0;
  const int error = posix_spawnp(&spawned, arguments[0], &actions, nullptr,
                                 const_cast<char* const*>(arguments.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    return error;
  }
  child = spawned;
  output = ends[0];
  return 0;
}

bool HostLookup::receive() {
  std::array<char, 1024> chunk{};
  const ssize_t size = read(output, chunk.data(), chunk.size());
  if (size > 0) appendBinaryStringInfo(&received, chunk.data(), static_cast<int>(size));
  return size == 0;
}

// Each address comes once per socket type: "127.0.0.1  STREAM localhost", "127.0.0.1  DGRAM", ...
List* HostLookup::addresses() {
  List* found = NIL;
  char* rest = received.data;
  while (char* line = strsep(&rest, "\n")) {
    if (strstr(line, " STREAM") != nullptr) found = lappend(found, strsep(&line, " "));
  }
  return found;
}

void HostLookup::stop() {
  if (child == 0) return;
  kill(child, SIGKILL);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  close(output);
  child = 0;
}

}  // namespace pool_manager
