// Keeps history, sizing's peaks and events across restarts. Trouble with the file is logged and
// never stops the server, a login or the worker.
#include "platform/postgres.h"

#include "core/files.h"
#include "core/history/bytes.h"
#include "core/history/saved_events.h"
#include "core/history/state_file.h"
#include "events/events.h"
#include "history/history.h"
#include "platform/guard.h"
#include "sessions/login.h"
#include "sizing/intervals.h"
#include "sizing/measure.h"
#include "worker/worker.h"

extern "C" {
#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog.h"
#include "storage/fd.h"
}

namespace pool_manager {
namespace {

// In the data directory.
constexpr const char* kPath = "pool_manager.state";
constexpr const char* kNewPath = "pool_manager.state.new";
constexpr const char* kDamagedPath = "pool_manager.state.damaged";

constexpr off_t kLargestFile = off_t{32} << 20;
constexpr Duration kSaveInterval = std::chrono::seconds(45);

// Time for the kernel to write the new file out, so that the worker hardly waits for the flush.
constexpr Duration kWritebackTime = std::chrono::seconds(3);

enum Section : uint8_t { kTimeline, kShortages, kPeaks, kEvents, kSectionCount };

struct Shared {
  Published<bool> restored;
  Published<Time> saved_at;
};
Shared* shared = nullptr;
bool new_file_waits = false;  // in the worker

// Returns what is wrong with the file, or nothing.
std::string load_state(off_t size, std::vector<core::Event>& events) {
  try {
    if (access(kPath, R_OK) != 0) return std::string("it cannot be read: ") + strerror(errno);
    core::require_intact(size <= kLargestFile, "it is too large");
    const std::string file = core::read_file(kPath);
    const auto sections = core::open_state(file, kSectionCount);
    timeline->restore(sections[kTimeline]);
    shortages->restore(sections[kShortages]);
    peaks->restore(sections[kPeaks]);
    events = core::parse_events(sections[kEvents]);
    return "";
  } catch (const std::exception& problem) {
    return problem.what();
  }
}

// Whether the file came with the base backup that this server has just started from. It then tells
// of another server. Recovery renames the backup's label, which sets the label's change time.
bool came_with_backup(const struct stat& file) {
  struct stat label{};
  return stat(BACKUP_LABEL_OLD, &label) == 0 &&
         label.st_ctime >= timestamptz_to_time_t(PgStartTime) - 1 &&
         std::tie(file.st_mtim.tv_sec, file.st_mtim.tv_nsec) <
             std::tie(label.st_ctim.tv_sec, label.st_ctim.tv_nsec);
}

void restore() {
  struct stat status{};
  if (stat(kPath, &status) != 0) return;
  if (came_with_backup(status)) {
    ereport(LOG, (errmsg("discarding pool_manager state file \"%s\" from a base backup", kPath)));
    unlink(kPath);
    return;
  }
  auto& events = make_owned<std::vector<core::Event>>();
  const char* problem = make_text([&] { return load_state(status.st_size, events); });
  if (*problem == '\0') return restore_events(events);

  on_measurements_reset();
  ereport(LOG, (errcode(ERRCODE_DATA_CORRUPTED),
                errmsg("pool_manager state file \"%s\" is damaged: %s", kPath, problem),
                errdetail("It is set aside as \"%s\", and history and events start afresh.",
                          kDamagedPath)));
  if (rename(kPath, kDamagedPath) != 0) {
    ereport(LOG, (errcode_for_file_access(), errmsg("could not rename file \"%s\": %m", kPath)));
  }
}

// By the worker, unless a session gets here first and would otherwise see an empty history.
void restore_once() {
  if (shared->restored.get()) return;
  with_lock(measurement_lock, LW_EXCLUSIVE, [] {
    if (!shared->restored.get()) with_scratch_memory(restore);
    shared->restored.set(true);
  });
}

bool write_new_file(const std::string& bytes) {
  FILE* file = AllocateFile(kNewPath, PG_BINARY_W);
  if (file == nullptr) return false;
  const bool written = fwrite(bytes.data(), bytes.size(), 1, file) == 1 && fflush(file) == 0;
  if (written) pg_flush_data(fileno(file), 0, 0);
  return FreeFile(file) == 0 && written;
}

void begin_save() {
  shared->saved_at.set(current_time());
  const std::span<core::Event> events = read_events();
  auto& sections = make_owned([] { return std::vector<std::string>(kSectionCount); });
  with_lock(measurement_lock, LW_SHARED, [&] {
    guarded([&] {
      sections[kTimeline] = timeline->save();
      sections[kShortages] = shortages->save();
      sections[kPeaks] = peaks->save();
    });
  });
  const std::string& bytes = make_owned([&] {
    sections[kEvents] = core::save_events(events);
    return core::seal_state(sections);
  });
  new_file_waits = write_new_file(bytes);
  if (!new_file_waits) {
    ereport(LOG, (errcode_for_file_access(), errmsg("could not write file \"%s\": %m", kNewPath)));
    unlink(kNewPath);
  }
}

void finish_save() {
  if (std::exchange(new_file_waits, false)) durable_rename(kNewPath, kPath, LOG);
}

}  // namespace

void install_state_file() {
  request_shared<shared>("pool_manager state file");
  on_login.add(restore_once);
  on_worker_start.add([] {
    restore_once();
    if (shared->saved_at.get() == kNoTime) shared->saved_at.set(current_time());
  });
  on_worker_tick.add([](Tick& tick) {
    const Duration since = std::chrono::abs(tick.now - shared->saved_at.get());
    if (since >= kWritebackTime) finish_save();
    if (since >= kSaveInterval) begin_save();
  });
  on_worker_stop.add([] {
    with_scratch_memory(begin_save);
    finish_save();
  });
  on_measurements_reset.add(save_state_soon);  // or a crash would bring back what was reset
}

void save_state_soon() { shared->saved_at.set(current_time() - kSaveInterval); }

}  // namespace pool_manager
