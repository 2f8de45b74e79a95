#include "pooler/system/supervisor.h"

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "core/pooler/ini.h"
#include "pooler/system/sockets.h"

namespace pool_manager {
namespace {

using core::pooler::merged;
using core::pooler::Options;
using core::pooler::Problem;
using core::pooler::then_reload;

constexpr int kSpareFiles = 100;

Problem system_problem(const std::exception& error) {
  return {true, "pooler_system_error", kPoolerFolder, error.what(),
          then_reload("Check the disk, and the server's limits on files and processes.")};
}

Problem program_problem(const std::exception& error, bool critical) {
  return {critical, "pooler_binary_missing", "pool_manager.pooler_path", error.what(),
          then_reload("Install PgBouncer 1.18 or later, or set pool_manager.pooler_path.")};
}

}  // namespace

void Supervisor::configure(PoolerConfig config) {
  config_ = std::move(config);
  prepared_ = false;
  backoff_ = {};
}

bool Supervisor::any_running() const {
  return std::ranges::any_of(processes_,
                             [](const PoolerProcess& process) { return process.pid() != 0; });
}

int Supervisor::process_count() const {
  return program_ && program_->version.has_peers() ? config_.processes : 1;
}

// A mistake in the settings never stops a pooler that runs: it goes on with the last good ones.
void Supervisor::prepare(Clock::time_point now) {
  if (prepared_ || !backoff_.is_due(now)) return;
  backoff_.attempted(now);
  setup_problems_.clear();
  const std::optional<PoolerProgram> before = any_running() ? program_ : std::nullopt;
  try {
    program_ = PoolerProgram::find(config_.program);
    // An upgrade replaces the file, but the process that reads our files is still the old one.
    if (before && before->path == program_->path) program_ = before;
    try_settings();
    prepared_ = reload_anyway_ = true;
    files_current_ = false;
  } catch (const std::runtime_error& error) {
    program_ = before;
    backoff_.failed(now);
    const bool files = dynamic_cast<const std::system_error*>(&error) != nullptr;
    setup_problems_.push_back(files ? system_problem(error) : program_problem(error, !before));
  }
}

void Supervisor::try_settings() {
  if (!any_running()) tls_.clear();
  if (const auto objection = program_->objection_to(config_.tls, folder_)) {
    setup_problems_.push_back(
        {tls_.empty(), "pooler_tls", "ssl_key_file",
         "PgBouncer cannot use the server's certificate: " + *objection,
         then_reload("Give the server a valid certificate whose key has no passphrase.")});
  } else {
    tls_ = config_.tls;
  }
  if (const auto objection = program_->objection_to(config_.extra, folder_)) {
    setup_problems_.push_back({false, "pooler_settings_refused", "pool_manager.pooler_settings",
                               "the setting is not applied, because PgBouncer says: " + *objection,
                               "ALTER SYSTEM RESET pool_manager.pooler_settings;\n"
                               "SELECT pg_reload_conf();"});
    if (program_->objection_to(extra_, folder_)) extra_.clear();
  } else {
    extra_ = config_.extra;
  }
  if (process_count() < config_.processes) {
    setup_problems_.push_back(
        {false, "pooler_one_process", "pool_manager.pooler_processes",
         "one process runs, because PgBouncer " + program_->version.text() +
             " cannot pass a cancel request to another; 1.19 can",
         "ALTER SYSTEM SET pool_manager.pooler_processes = 1;\nSELECT pg_reload_conf();"});
  }
}

Options Supervisor::options_with(const Options& of_roles) const {
  Options options = merged(default_options(program_->version), of_roles);
  const int room = child_file_limit() - config_.max_connections - kSpareFiles;
  const int clients = std::clamp(room, kSpareFiles, std::stoi(options["max_client_conn"]));
  options["max_client_conn"] = std::to_string(clients);
  options["listen_addr"] = config_.addresses;
  options["listen_port"] = std::to_string(config_.port);
  options["unix_socket_mode"] = "0700";
  options["auth_type"] = "hba";
  options["auth_hba_file"] = pooler_file("hba.conf");
  options["auth_file"] = pooler_file("users.txt");
  if (program_->version.tracks_parameters()) options["track_extra_parameters"] = config_.tracked;
  return merged(merged(options, tls_), extra_);
}

// Whether the processes have the launch settings. Old ones are given time to finish transactions.
bool Supervisor::relaunch(Clock::time_point now) {
  const Launch wanted{program_->path, config_.port, process_count(),
                      core::pooler::startup_options(options_with({}))};
  const auto fields = [](const Launch& l) { return std::tie(l.program, l.processes, l.options); };
  if (fields(wanted) == fields(launch_)) return true;
  if (!wind_down(now, now + kDrainTime)) return false;
  launch_ = wanted;
  processes_ = std::vector<PoolerProcess>(wanted.processes);
  files_current_ = false;
  return true;
}

void Supervisor::write_files(const core::pooler::Planner& planner,
                             const core::pooler::Access& access) {
  bool for_all = std::exchange(reload_anyway_, false);
  try {
    for_all |= folder_.write("users.txt", access.users);
    for_all |= folder_.write("hba.conf", access.hba);
  } catch (const std::exception&) {
    // The old files may admit someone who has lost access.
    for (PoolerProcess& process : processes_) process.stop(Clock::now());
    throw;
  }

  core::pooler::IniSpec spec{program_->version, options_with(planner.roster().options),
                             access.link.host,  config_.server_port,
                             config_.token,     planner.epochs()};
  spec.options.emplace("server_tls_sslmode", access.link.tls ? "require" : "disable");
  for (int i = 0; launch_.processes > 1 && i < launch_.processes; ++i) {
    spec.peer_folders.push_back(socket_folder(i));
  }
  for (PoolerProcess& process : processes_) {
    if (for_all) process.reload(written_, spec);
  }
  for (int i = 0; i < launch_.processes; ++i) {
    spec.options["unix_socket_dir"] = socket_folder(i);
    if (folder_.write(ini_name(i), render_ini(planner.roster().pools, spec, i))) {
      processes_[i].reload(written_, spec);
    }
  }
  written_ = std::move(spec);
}

void Supervisor::start_due(Clock::time_point now) {
  for (int i = 0; i < launch_.processes; ++i) {
    if (!processes_[i].is_due(now)) continue;
    const auto obstacle =
        any_running() ? std::nullopt : obstacle_to_listening(config_.addresses, config_.port);
    if (obstacle) {
      start_problem_ = {true, "pooler_port_taken", "port " + std::to_string(config_.port),
                        "the pooler cannot listen on it: " + *obstacle,
                        then_reload("Free the port, or change pool_manager.pooler_port or "
                                    "pool_manager.pooler_listen_addresses.")};
      backoff_.failed(now);
      return;
    }
    // The full path shows in `ps` whose pooler this is.
    processes_[i].start(now, {program_->path, std::filesystem::absolute(pooler_file(ini_name(i)))});
  }
}

void Supervisor::apply(Clock::time_point now, const core::pooler::Planner& planner,
                       const core::pooler::Access& access, bool changed) {
  if (changed) files_current_ = false;
  const bool may_retry = backoff_.is_due(now);
  try {
    if (program_ && (any_running() || may_retry) && relaunch(now)) {
      if (may_retry) backoff_.attempted(now);
      if (!files_current_) write_files(planner, access);
      files_current_ = true;
      start_problem_.reset();
      start_due(now);
    }
  } catch (const std::runtime_error& error) {
    start_problem_ = system_problem(error);
    backoff_.failed(now);
  }
  const bool was_running = any_running();
  for (PoolerProcess& process : processes_) process.tend(now, log_);
  // The program or the certificate may have changed since they were last looked at.
  if (was_running && !any_running()) prepared_ = false;
}

bool Supervisor::wind_down(Clock::time_point now, Clock::time_point deadline) {
  for (PoolerProcess& process : processes_) {
    process.stop(deadline);
    process.tend(now, log_);
  }
  return !any_running();
}

void Supervisor::clear() {
  processes_.clear();
  folder_.clear();
  *this = Supervisor();
}

std::vector<Problem> Supervisor::problems() const {
  std::vector<Problem> problems = setup_problems_;
  if (start_problem_ && program_) problems.push_back(*start_problem_);
  for (const PoolerProcess& process : processes_) {
    if (const auto problem = process.problem()) problems.push_back(*problem);
  }
  return problems;
}

std::vector<std::string> Supervisor::take_log() {
  for (std::string& line : log_) {
    const size_t at = line.find(config_.token);
    if (at != std::string::npos) line.replace(at, std::string::npos, "...");
  }
  return std::exchange(log_, {});
}

}  // namespace pool_manager
