// Locking: `lock` guards the inboxes. A backend never waits for it; it reports later instead.
#include "sizing/profile.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/latencies.h"
#include "sessions/pools.h"

extern "C" {
#include "libpq/libpq-be.h"
#include "storage/ipc.h"
}

namespace pool_manager {
namespace {

using core::Measure;
using core::seconds_in;

constexpr Duration kShortestPace = std::chrono::milliseconds(200);
constexpr Duration kPacePerSession = std::chrono::milliseconds(2);  // 500 reports a second
// A longer gap is a connection at rest, and may reach back to before the load that is measured.
constexpr Duration kLongestTurnaround = std::chrono::seconds(1);
constexpr double kQuickShare = 0.1;

struct Profile {
  core::Load load;
  core::Latencies between;
  core::Latencies commit;
};

// Running totals that the kernel keeps for this process.
struct Usage {
  double cpu = 0;
  double wakeups = 0;
};

Profile* inboxes = nullptr;
Published<Duration>* pace = nullptr;
LWLock* lock = nullptr;

// What every round trip adds to, in whole microseconds.
struct Trips {
  int64_t count = 0;
  int64_t transactions = 0;
  Duration in_server{};
  Duration between{};
};

struct {
  Trips trips;
  Profile unreported;
  Usage reported;
  double reported_run_queue = 0;
  Time reported_at;
  Duration pace{};
  Time last_reply;
  Time commit_start;
  int pauses = 0;  // in this transaction, up to kPausePlaces
  int pool = 0;
  bool in_transaction = false;
  bool lasting = false;  // it has lived to its first regular report
  bool local = false;
} own;

Usage read_usage() {
  rusage spent{};
  getrusage(RUSAGE_SELF, &spent);
  const auto seconds = [](timeval time) {
    return seconds_in(std::chrono::seconds(time.tv_sec) + Duration(time.tv_usec));
  };
  return {seconds(spent.ru_utime) + seconds(spent.ru_stime),
          static_cast<double>(spent.ru_nvcsw + spent.ru_nivcsw)};
}

// The seconds spent runnable but not running, or 0 if the kernel does not say.
double read_run_queue() {
  const int file = open("/proc/self/schedstat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  std::array<char, 96> text{};
  const char* second =
      read(file, text.data(), text.size() - 1) > 0 ? strchr(text.data(), ' ') : nullptr;
  close(file);
  return second != nullptr ? static_cast<double>(strtoull(second, nullptr, 10)) / 1e9 : 0;
}

// Opening a file under /proc is too dear for a session that only runs a query or two. So there is
// no reading from the login, and the first one is divided up by the number of wake-ups.
double run_queue_since_report(double total, const Usage& usage) {
  if (own.reported_run_queue > 0) return std::max(total - own.reported_run_queue, 0.0);
  return total * (1 - own.reported.wakeups / std::max(usage.wakeups, 1.0));
}

void report() {
  const Usage usage = read_usage();
  const double run_queue = own.lasting ? read_run_queue() : 0;
  core::Load& load = own.unreported.load;
  load[Measure::round_trips] = static_cast<double>(own.trips.count);
  load[Measure::profiled] = static_cast<double>(own.trips.transactions);
  load[Measure::in_server] = seconds_in(own.trips.in_server);
  load[Measure::between] = seconds_in(own.trips.between);
  load[Measure::cpu] = usage.cpu - own.reported.cpu;
  load[Measure::run_queue] = run_queue_since_report(run_queue, usage);
  load[Measure::wakeups] = usage.wakeups - own.reported.wakeups;
  load[Measure::local] = own.local ? load[Measure::profiled] : 0;
  if (!LWLockConditionalAcquire(lock, LW_EXCLUSIVE)) return;
  Profile& inbox = inboxes[own.pool];
  inbox.load += load;
  inbox.between += own.unreported.between;
  inbox.commit += own.unreported.commit;
  LWLockRelease(lock);
  own.trips = {};
  own.unreported = {};
  own.reported = usage;
  own.reported_run_queue = run_queue;
}

template <class Address>
const Address& as(const SockAddr& address) {
  return reinterpret_cast<const Address&>(address.addr);
}

bool client_is_local() {
  const SockAddr& here = MyProcPort->laddr;
  const SockAddr& there = MyProcPort->raddr;
  switch (there.addr.ss_family) {
    case AF_INET:
      return as<sockaddr_in>(here).sin_addr.s_addr == as<sockaddr_in>(there).sin_addr.s_addr;
    case AF_INET6:
      return IN6_ARE_ADDR_EQUAL(&as<sockaddr_in6>(here).sin6_addr,
                                &as<sockaddr_in6>(there).sin6_addr);
    default:
      return true;
  }
}

[[gnu::cold, gnu::noinline]] void start_profile(Time now) {
  own.pool = me.activity->pool;
  own.local = client_is_local();
  own.reported = read_usage();
  own.reported_at = now;
  own.pace = pace->get();
  before_shmem_exit(
      [](int /*code*/, Datum /*argument*/) {
        if (own.trips.transactions > 0) report();
      },
      0);
}

[[gnu::cold, gnu::noinline]] void report_at(Time now) {
  own.reported_at = now;
  own.pace = pace->get();
  own.lasting = true;
  report();
}

void finish_transaction(Time now) {
  own.trips.transactions += 1;
  own.pauses = 0;
  if (now < own.reported_at || now - own.reported_at >= own.pace) report_at(now);
}

void note_pause(Duration pause) {
  core::Load& load = own.unreported.load;
  load[Measure::in_client] += seconds_in(pause);
  load[core::at_place(Measure::pause_time, own.pauses)] += seconds_in(pause);
  load[core::at_place(Measure::pause_count, own.pauses)] += 1;
  own.pauses = std::min(own.pauses + 1, core::kPausePlaces);
}

[[gnu::noinline]] void note_commit() {
  const Duration taken =
      std::max(current_time() - std::exchange(own.commit_start, kNoTime), Duration::zero());
  own.unreported.load[Measure::commit] += seconds_in(taken);
  own.unreported.commit.add(taken.count());
}

double at_quantile(const core::Latencies& latencies, double share) {
  return latencies.quantile(share) * latencies.count();
}

}  // namespace

void install_profile() {
  request_shared<inboxes>("pool_manager profiles", pool_capacity());
  request_shared<pace>("pool_manager profile pace");
  request_lock("pool_manager_profiles", &lock);
}

void profile_round_trip(const RoundTrip& trip) {
  const Time last_reply = std::exchange(own.last_reply, trip.finished);
  if (last_reply == kNoTime) return start_profile(trip.finished);
  if (trip.received < last_reply) return;  // a bare Sync, which did no work

  const Duration pause = trip.received - last_reply;
  own.trips.count += 1;
  own.trips.in_server += std::max(trip.finished - trip.received, Duration::zero());
  if (own.in_transaction) {
    note_pause(pause);
  } else if (pause < kLongestTurnaround) {
    own.trips.between += pause;
    own.unreported.between.add(pause.count());
  }
  own.in_transaction = trip.state != core::State::Idle;
  if (!own.in_transaction) finish_transaction(trip.finished);
}

// Only a transaction that wrote has a flush to wait for, and beside that two clock reads are
// nothing.
void start_timing_commit() {
  if (MyProc->xid != InvalidTransactionId) own.commit_start = current_time();
}

void finish_timing_commit() {
  if (own.commit_start != kNoTime) note_commit();
}

void collect_profile(int pool, core::Load& load) {
  Profile profile;
  with_lock(lock, LW_EXCLUSIVE, [&] { profile = std::exchange(inboxes[pool], {}); });
  load += profile.load;
  load[Measure::quick_between] += at_quantile(profile.between, kQuickShare);
  load[Measure::quick_commit] += at_quantile(profile.commit, kQuickShare);
  load[Measure::slow_commit] += at_quantile(profile.commit, 1 - kQuickShare);
}

void pace_profiles(size_t sessions) {
  pace->set(std::max(kShortestPace, kPacePerSession * static_cast<int64_t>(sessions)));
}

}  // namespace pool_manager
