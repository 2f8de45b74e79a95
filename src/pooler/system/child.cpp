#include "pooler/system/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <ctime>
#include <fstream>
#include <system_error>

namespace pool_manager {
namespace {

constexpr std::size_t kMostOutputAtOnce = 1 << 16;

// Runs between fork and exec. The parent has a single thread, so it may allocate.
[[noreturn]] void become(std::vector<std::string>& arguments, int output, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setsid();  // signals for the parent's process group are not meant for it
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  closefrom(STDERR_FILENO + 1);

  for (int number = 1; number < NSIG; ++number) (void)std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  unsetenv("NOTIFY_SOCKET");  // or it would tell systemd that the server is stopping

  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  execv(argv[0], argv.data());
  dprintf(STDERR_FILENO, "could not run %s: %s\n", argv[0], strerror(errno));
  _exit(127);
}

}  // namespace

Child::Child(std::vector<std::string> arguments) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    throw std::system_error(errno, std::generic_category(), "could not create a pipe");
  }
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ == 0) become(arguments, ends[1], parent);
  const int error = errno;
  close(ends[1]);
  output_ = ends[0];
  if (pid_ < 0) {
    close(output_);
    throw std::system_error(error, std::generic_category(), "could not start a process");
  }
}

Child::~Child() {
  if (!outcome_) {
    kill(pid_, SIGKILL);
    kill(-pid_, SIGKILL);  // a wrapper script's children
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  close(output_);
}

void Child::signal(int number) const {
  if (!outcome_) kill(pid_, number);
}

Clock::duration Child::cpu_time() const {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(pid_, &clock) == 0) clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

bool Child::has_not_taken(int number) const {
  std::ifstream status("/proc/" + std::to_string(pid_) + "/status");
  for (std::string word; status >> word && word != "ShdPnd:";) {
  }
  uint64_t pending = 0;
  status >> std::hex >> pending;
  return ((pending >> (number - 1)) & 1U) != 0;
}

// False at the end of the output.
bool Child::read_output() {
  const std::size_t before = unread_.size();
  unread_.resize(before + kMostOutputAtOnce);
  const ssize_t count = read(output_, &unread_[before], kMostOutputAtOnce);
  unread_.resize(before + std::max<ssize_t>(count, 0));
  return count != 0;
}

std::vector<std::string> Child::take_lines() {
  read_output();
  std::vector<std::string> lines;
  std::size_t start = 0;
  for (std::size_t end = 0; (end = unread_.find('\n', start)) != std::string::npos;) {
    lines.push_back(unread_.substr(start, end - start));
    start = end + 1;
  }
  unread_.erase(0, unread_.size() - start > kMostOutputAtOnce ? std::string::npos : start);
  return lines;
}

const std::optional<std::string>& Child::outcome() {
  int status = 0;
  if (!outcome_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    kill(-pid_, SIGKILL);
    outcome_ = WIFEXITED(status) ? "exited with status " + std::to_string(WEXITSTATUS(status))
                                 : "was ended by signal " + std::to_string(WTERMSIG(status));
  }
  return outcome_;
}

std::string Child::output_within(Clock::duration time) {
  const Clock::time_point deadline = Clock::now() + time;
  pollfd readable{output_, POLLIN, 0};
  while (read_output() && unread_.size() < kMostOutputAtOnce && Clock::now() < deadline) {
    poll(&readable, 1, 50);
  }
  return unread_;
}

int child_file_limit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return static_cast<int>(std::min<rlim_t>(files.rlim_max, 1 << 30));
}

}  // namespace pool_manager
