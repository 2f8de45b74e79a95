// The worker that runs PgBouncer. Its processes die with it, so it outlives its own errors.
#include <csignal>
#include <fstream>

#include "platform/background_worker.h"
#include "platform/guard.h"
#include "policy/generation.h"
#include "policy/load.h"
#include "pooler/backends.h"
#include "pooler/gate.h"
#include "pooler/publish.h"
#include "pooler/renew.h"
#include "pooler/rights.h"
#include "pooler/sampling.h"
#include "pooler/settings.h"
#include "pooler/shared.h"

extern "C" {
#include "access/xact.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/pidfile.h"
}

namespace pool_manager {
namespace {

using core::pooler::Observations;
using core::pooler::Problem;
using std::chrono::milliseconds;

constexpr milliseconds kTick(100);
constexpr milliseconds kSampleInterval(1000);
constexpr std::chrono::seconds kLongestUnchecked(10);
constexpr std::chrono::minutes kIdleTick(10);

// A smart shutdown waits for every client of the server, the pooler too, before it tells workers.
bool server_is_stopping() {
  std::ifstream file("postmaster.pid");
  std::string line;
  for (int number = 0; number < LOCK_FILE_LINE_PM_STATUS; ++number) std::getline(file, line);
  return line == PM_STATUS_STOPPING;
}

// Exists while the pooler is on.
class Pooler {
 public:
  explicit Pooler(const char* token) : token_(token) {}
  ~Pooler() { supervisor_.clear(); }
  Pooler(const Pooler&) = delete;
  Pooler& operator=(const Pooler&) = delete;

  void reloaded() {
    needs_settings_ = needs_rules_ = true;
    is_first_tick_ = false;
  }
  void failed(const char* message) { error_ = message; }

  // Lets running transactions finish, and says whether all processes have ended.
  bool wind_down() {
    const Clock::time_point now = Clock::now();
    const bool done = guarded([&] {
      return supervisor_.wind_down(
          now, stopping_ ? Clock::time_point::max() : now + Supervisor::kDrainTime);
    });
    publish_processes(supervisor_);
    return done;
  }

  void tick() {
    const bool sample_is_due = Clock::now() >= next_sample_;
    if (sample_is_due) {
      next_sample_ = Clock::now() + kSampleInterval;
      stopping_ = guarded(server_is_stopping);
    }
    if (stopping_) {
      wind_down();
      return;
    }
    if (!unchecked_since_) {
      unchecked_since_ = Clock::now();
    } else if (Clock::now() - *unchecked_since_ > kLongestUnchecked) {
      wind_down();  // errors keep us from knowing who has lost access
    }
    follow_settings();
    follow_catalog();
    // A role that was made after a reload must not meet the rules from before it.
    if (reload_configuration()) reloaded();
    follow_rules();
    if (sample_is_due || roster_is_new_) {
      access_is_new_ |= gate_.refresh(planner_.roster(), roster_is_new_);
      roster_is_new_ = false;
    }
    apply();
    unchecked_since_.reset();
    if (sample_is_due || is_starting() || has_releases()) sample(sample_is_due);
  }

  void report() {
    publish_processes(supervisor_);
    publish_problems(make_owned([&] { return problems(); }));
    error_ = "";
  }

 private:
  void follow_rules() {
    if (!needs_rules_) return;
    gate_.read_rules(is_first_tick_);
    needs_rules_ = is_first_tick_ = false;
    roster_is_new_ = true;
  }

  void follow_settings() {
    if (needs_settings_) {
      const PoolerConfig& config = read_pooler_config(token_.c_str());
      guarded([&] { supervisor_.configure(config); });
      needs_settings_ = false;
      generation_.reset();
    }
    guarded([&] { supervisor_.prepare(Clock::now()); });
    publish_processes(supervisor_);  // backends ask for the version
  }

  void follow_catalog() {
    const uint64_t generation = policy_generation();
    if (generation == generation_ && processes_ == supervisor_.process_count()) return;
    MemoryContext outer = CurrentMemoryContext;
    StartTransactionCommand();
    if (try_lock_catalogs()) {
      const core::Catalog& catalog = load_catalog();
      core::pooler::Roster& roster = load_roster(catalog, make_owned<std::set<core::Scope>>());
      const int start = starting_pool_size();
      processes_ = supervisor_.process_count();
      roster_is_new_ = true;
      guarded([&] { planner_.adopt(std::move(roster), processes_, start); });
      guarded([&] { catalog_ = catalog; });
      generation_ = generation;
    }
    CommitTransactionCommand();
    MemoryContextSwitchTo(outer);
  }

  bool is_starting() {
    const std::vector<PoolerProcess>& all = supervisor_.processes();
    return std::ranges::any_of(
        all, [](const PoolerProcess& process) { return process.state() == PoolerState::starting; });
  }

  bool has_releases() {
    with_lock(pooler_lock, LW_SHARED, [&] { releases_ = shared_pooler->releases; });
    const Time now = current_time();
    return std::ranges::any_of(releases_,
                               [&](const Release& release) { return release.until > now; });
  }

  void sample(bool for_sizing) {
    Observations* seen = sample_pools(supervisor_, planner_.roster());
    if (seen == nullptr) return;
    if (has_releases()) serve_releases(*seen);
    if (!for_sizing) return;
    add_recommendations(*seen, planner_.roster(), catalog_);
    const int direct = survey_backends(*seen);
    guarded([&] { planner_.observe(Clock::now(), *seen, catalog_.server.enabled, direct); });
  }

  void serve_releases(const Observations& seen) {
    const Time now = current_time();
    for (size_t i = 0; i < releases_.size(); ++i) {
      const Release& release = releases_[i];
      if (release.until <= now) continue;
      if (!guarded([&] { return planner_.release(release.database.c_str(), seen); })) continue;
      with_lock(pooler_lock, LW_EXCLUSIVE, [&] {
        Time& until = shared_pooler->releases[i].until;
        if (until == release.until) until = kNoTime;
      });
    }
  }

  void apply() {
    const bool changed = access_is_new_ || revision_ != planner_.revision();
    if (changed) publish_pools(planner_.roster());
    guarded([&] { supervisor_.apply(Clock::now(), planner_, gate_.access(), changed); });
    revision_ = planner_.revision();
    access_is_new_ = false;
    renew_connections(supervisor_);
    record_resizes(planner_);
  }

  [[nodiscard]] std::vector<Problem> problems() const {
    std::vector<Problem> all = supervisor_.problems();
    for (const auto* more :
         {&gate_.access().problems, &planner_.roster().problems, &planner_.problems()}) {
      const size_t count = std::min(more->size(), decltype(SharedPooler::problems)::kCapacity);
      std::copy_n(more->begin(), count, std::back_inserter(all));
    }
    if (!error_.empty()) {
      all.push_back({true, "pooler_worker_error", "the pooler's worker",
                     std::string("changes are not reaching the pooler: ") + error_.c_str(),
                     core::pooler::then_reload("Remove the cause; the server log has details.")});
    }
    return all;
  }

  core::FixedText<64> token_;
  Supervisor supervisor_;
  core::pooler::Planner planner_;
  Gate gate_;
  core::Catalog catalog_;
  decltype(SharedPooler::releases) releases_;
  std::optional<uint64_t> generation_;
  Clock::time_point next_sample_;
  std::optional<Clock::time_point> unchecked_since_;  // the first tick in a row to end in an error
  core::FixedText<256> error_;
  int processes_ = 0;
  int revision_ = -1;
  // A flag is cleared only once its work is done, so that an error loses nothing.
  bool needs_settings_ = true;
  bool needs_rules_ = true;
  bool roster_is_new_ = false;
  bool access_is_new_ = false;
  bool is_first_tick_ = true;
  bool stopping_ = false;
};

Pooler* pooler = nullptr;

void turn_off(int /*code*/ = 0, Datum /*argument*/ = 0) {
  if (pooler == nullptr) return;
  LWLockReleaseAll();  // an exit can come at any point
  delete std::exchange(pooler, nullptr);
  publish_stop();
}

void tick() {
  if (reload_configuration() && pooler != nullptr) pooler->reloaded();
  if (pooler_port == 0) {
    if (pooler == nullptr || !pooler->wind_down()) return;
    turn_off();
    Gate::forget_rules();
    return;
  }
  if (pooler == nullptr) {
    const char* token = publish_start();
    pooler = guarded([&] { return new Pooler(token); });
  }
  pooler->tick();
}

// Says whether the tick went well.
bool tick_safely() {
  MemoryContext memory = CurrentMemoryContext;
  volatile bool succeeded = true;
  PG_TRY();
  {
    tick();
  }
  PG_CATCH();
  {
    HOLD_INTERRUPTS();
    MemoryContextSwitchTo(memory);
    if (pooler != nullptr) pooler->failed(CopyErrorData()->message);
    EmitErrorReport();
    LWLockReleaseAll();
    AbortOutOfAnyTransaction();
    FlushErrorState();
    RESUME_INTERRUPTS();
    MemoryContextSwitchTo(memory);
    succeeded = false;
  }
  PG_END_TRY();
  return succeeded;
}

// Killing the processes at once also ends any wait for a console that hangs.
void on_termination(int number) {
  const int saved_errno = errno;
  for (const SharedProcess& process : shared_pooler->processes) {
    if (process.pid != 0) kill(process.pid, SIGKILL);
  }
  SignalHandlerForShutdownRequest(number);
  errno = saved_errno;
}

}  // namespace
}  // namespace pool_manager

extern "C" PGDLLEXPORT void pool_manager_pooler_main(Datum /*argument*/) {
  using namespace pool_manager;  // NOLINT(google-build-using-namespace)
  start_worker();
  pqsignal(SIGTERM, on_termination);
  before_shmem_exit(turn_off, 0);
  while (ShutdownRequestPending == 0) {
    Duration pause = kIdleTick;
    with_scratch_memory([&] {
      const bool succeeded = tick_safely();
      if (pooler != nullptr) pooler->report();
      if (pooler != nullptr || !succeeded) pause = succeeded ? kTick : kSampleInterval;
    });
    wait_for_latch(pause);
  }
  proc_exit(1);  // so that it comes back after pg_terminate_backend
}
