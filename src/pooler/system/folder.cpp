#include "pooler/system/folder.h"

#include <filesystem>
#include <fstream>
#include <system_error>

namespace pool_manager {

namespace fs = std::filesystem;

std::string pooler_file(const std::string& name) { return kPoolerFolder + ("/" + name); }

std::string socket_folder(int process) {
  return kDataDirectory + pooler_file(std::to_string(process + 1));
}

std::string ini_name(int process) { return std::to_string(process + 1) + "/pgbouncer.ini"; }

bool PoolerFolder::write(const std::string& name, const std::string& content) {
  const fs::path path = pooler_file(name);
  const auto before = written_.find(name);
  if (before != written_.end() && before->second == content && fs::exists(path)) return false;

  fs::create_directories(path.parent_path());
  fs::permissions(kPoolerFolder, fs::perms::owner_all);
  const fs::path draft = path.string() + ".new";
  std::ofstream out(draft);
  out << content;
  out.close();
  if (!out) {
    throw std::system_error(errno, std::generic_category(), "could not write " + path.string());
  }
  fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write);
  // PgBouncer skips an auth_file with the inode, size and second of the last one, and inodes
  // are reused: give every version a later time.
  if (fs::exists(path)) {
    fs::last_write_time(draft, std::max(fs::last_write_time(draft),
                                        fs::last_write_time(path) + std::chrono::seconds(1)));
  }
  fs::rename(draft, path);
  written_[name] = content;
  return true;
}

void PoolerFolder::clear() {
  std::error_code ignored;
  for (const auto& [name, content] : written_) fs::remove(pooler_file(name), ignored);
  written_.clear();
}

}  // namespace pool_manager
