#include "pooler/system/program.h"

#include <unistd.h>

#include <sstream>
#include <stdexcept>

#include "core/pooler/ini.h"
#include "pooler/system/child.h"

namespace pool_manager {
namespace {

constexpr std::chrono::seconds kPatience(2);

std::string locate(const std::string& name) {
  if (name.contains('/')) return name;
  const char* path = getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "") +
                             ":/usr/local/bin:/usr/sbin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string file = folder.append("/").append(name);
    if (file[0] == '/' && access(file.c_str(), X_OK) == 0) return file;
  }
  throw std::runtime_error("there is no program named " + core::enclosed(name));
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace

PoolerProgram PoolerProgram::find(const std::string& name) {
  const std::string path = locate(name);
  const std::string answer = first_line(Child({path, "--version"}).output_within(kPatience));
  const auto version = core::pooler::Version::parse(answer);
  if (!version || !answer.starts_with("PgBouncer")) {
    throw std::runtime_error(
        path + " gave no PgBouncer version: " + (answer.empty() ? "it said nothing" : answer));
  }
  if (!version->is_supported()) throw std::runtime_error(answer + " is older than 1.18");
  return {path, *version};
}

std::optional<std::string> PoolerProgram::objection_to(core::pooler::Options options,
                                                       PoolerFolder& folder) const {
  options["listen_addr"] = options["unix_socket_dir"] = "";
  core::pooler::IniSpec spec;
  spec.options = std::move(options);
  folder.write("trial.ini", render_ini({}, spec));
  const std::string output = Child({path, pooler_file("trial.ini")}).output_within(kPatience);
  if (output.contains("nowhere to listen")) return std::nullopt;
  for (const char* level : {"ERROR ", "FATAL "}) {
    const size_t start = output.find(level);
    if (start != std::string::npos) return first_line(output.substr(start + 6));
  }
  throw std::runtime_error(path + " did not finish reading a trial configuration");
}

std::string log_message(const std::string& line) {
  const size_t end = line.find("] ");
  return end == std::string::npos ? line : line.substr(end + 2);
}

}  // namespace pool_manager
