// Keeps the size of every managed pool, and decides when server connections must be replaced.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/pooler/holders.h"
#include "core/pooler/resizer.h"
#include "core/pooler/roster.h"

namespace pool_manager::core::pooler {

// What the pooler and the recommender say about one pool.
struct Observation {
  int clients = 0;  // waiting ones included
  int waiting = 0;
  int servers = 0;
  int busy = 0;
  double longest_wait = 0;  // seconds
  std::optional<int> recommended;
  std::string reason;
  bool server_bound = false;  // connections beyond those recommended would only slow it down
  double requests = 0;        // per second
  bool pooler_saturated = false;
  double rate = 0;  // transactions per second
  int recommended_but_for_locks = 0;
  Holders holders{};
  bool fills_its_locks = false;
};

using Observations = std::map<Scope, Observation>;

struct Resize {
  std::string role;
  std::string database;
  std::string detail;
};

class Planner {
 public:
  // Where a session pool starts, and how far a queue alone takes a pool with nothing measured.
  static constexpr int kUnmeasuredSize = 20;

  // Requests a second for each process. A pool with fewer is not what saturates the pooler, and may
  // still grow.
  static constexpr double kHeavyTraffic = 5000;

  // A pool keeps its size over a pause between clients, even if its connections are closed.
  static constexpr Clock::duration kUnusedAfter = std::chrono::minutes(1);

  // Pools that were in the previous roster keep their size.
  void adopt(Roster roster, int processes, int starting_size);

  // One sample of all pools. Automatic sizes move only if `may_resize`, and not into the slots
  // of the `direct` sessions that bypass the pooler.
  void observe(Clock::time_point now, const Observations& seen, bool may_resize, int direct = 0);

  // Closes a database's server connections, unless it has clients. Says whether it had none.
  bool release(const std::string& database, const Observations& seen);

  [[nodiscard]] const Roster& roster() const { return roster_; }
  [[nodiscard]] const std::map<std::string, int>& epochs() const { return epochs_; }
  [[nodiscard]] const std::vector<Problem>& problems() const { return fit_.problems; }
  // Rises whenever the pools or the epochs change.
  [[nodiscard]] int revision() const { return revision_; }
  std::vector<Resize> take_resizes() { return std::exchange(resizes_, {}); }

 private:
  struct State {
    Resizer resizer;
    int size = 0;
    int most = 0;               // size and reserve
    int open = 0;               // server connections
    int samples_to_shrink = 0;  // before surplus connections are closed by force
    std::optional<Clock::time_point> last_used;
    std::string reason;  // for the next change of size
  };

  [[nodiscard]] int start_of(const Pool& pool) const;
  [[nodiscard]] int target_of(const Pool& pool, const Observation& seen, std::string& why) const;
  void steer(Clock::time_point now, Pool& pool, const Observation& seen);
  void inherit(Pool& pool, const Pool& before);
  void note_size(const Pool& pool, std::set<Oid>& reported_roles);
  void await_surplus();
  void refit();
  // Has the pooler close this database's server connections as each becomes free.
  void reconnect(const std::string& database);

  Roster roster_;
  int processes_ = 1;
  int starting_size_ = 1;
  std::map<Scope, State> states_;
  std::map<std::string, int> epochs_;
  Fit fit_;
  int direct_ = 0;  // slots set aside
  std::vector<Resize> resizes_;
  int revision_ = 0;
};

}  // namespace pool_manager::core::pooler
