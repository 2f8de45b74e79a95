// Makes the PgBouncer processes and their files match what is asked for. Nothing here calls
// PostgreSQL.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/pooler/access.h"
#include "core/pooler/planner.h"
#include "pooler/system/process.h"
#include "pooler/system/program.h"

namespace pool_manager {

// The server's settings, as far as they concern the pooler.
struct PoolerConfig {
  std::string program;
  std::string addresses;
  int port = 0;
  int processes = 1;
  int server_port = 0;
  int max_connections = 0;
  std::string token;    // by which the server knows the pooler's connections
  std::string tracked;  // settings that follow their client
  core::pooler::Options tls;
  core::pooler::Options extra;
};

class Supervisor {
 public:
  static constexpr std::chrono::seconds kDrainTime{5};

  // For each reload of the server, which may have renewed its certificate or the program.
  void configure(PoolerConfig config);

  // Finds the program and tries the settings on it, when that is due.
  void prepare(Clock::time_point now);

  // Writes the files if the plan has changed, then starts, reloads or replaces processes.
  void apply(Clock::time_point now, const core::pooler::Planner& planner,
             const core::pooler::Access& access, bool changed);

  // Stops every process by `deadline`, and says whether all are gone.
  bool wind_down(Clock::time_point now, Clock::time_point deadline);
  // Kills what is left, and removes the files.
  void clear();

  [[nodiscard]] int process_count() const;  // that the pools are to be shared among
  [[nodiscard]] const std::optional<PoolerProgram>& program() const { return program_; }
  [[nodiscard]] int port() const { return launch_.port; }
  [[nodiscard]] const std::string& written_option(const std::string& name) const {
    return written_.options.at(name);
  }
  std::vector<PoolerProcess>& processes() { return processes_; }
  [[nodiscard]] std::vector<core::pooler::Problem> problems() const;
  std::vector<std::string> take_log();

 private:
  // What a running process cannot change.
  struct Launch {
    std::string program;
    int port = 0;
    int processes = 0;
    core::pooler::Options options;
  };

  [[nodiscard]] bool any_running() const;
  [[nodiscard]] core::pooler::Options options_with(const core::pooler::Options& of_roles) const;
  void try_settings();
  bool relaunch(Clock::time_point now);
  void write_files(const core::pooler::Planner& planner, const core::pooler::Access& access);
  void start_due(Clock::time_point now);

  PoolerConfig config_;
  std::optional<PoolerProgram> program_;
  core::pooler::Options tls_;    // the last that PgBouncer accepted
  core::pooler::Options extra_;  // likewise
  Launch launch_;
  PoolerFolder folder_;
  core::pooler::IniSpec written_;
  std::vector<PoolerProcess> processes_;
  core::pooler::Backoff backoff_;  // for what fails before there is a process
  bool prepared_ = false;
  bool files_current_ = false;
  bool reload_anyway_ = false;
  std::vector<core::pooler::Problem> setup_problems_;
  std::optional<core::pooler::Problem> start_problem_;
  std::vector<std::string> log_;
};

}  // namespace pool_manager
