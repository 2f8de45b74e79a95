// From measurements to what they say about a pool's transactions.
#pragma once

#include "core/sizing/load.h"
#include "core/sizing/model.h"

namespace pool_manager::core {

// Where the mean transaction's hold time went, in seconds. The parts add up to it.
struct HoldTime {
  double cpu = 0;
  double run_queue = 0;
  double io = 0;  // and commit
  double lock = 0;
  double sleep = 0;
  double client = 0;
};

struct Workload {
  double rate = 0;  // transactions per second
  double hold = 0;
  HoldTime parts;
  Demand demand;           // with the waits that the pool's own size caused taken out
  double think = 0;        // the part of demand.delay that is the client's own work
  double stretch = 0;      // what a client on the server's machine adds to that as the cores fill
  double commit = 0;       // the part that is the commit
  double sessions = 0;     // connected, on average
  double waiting = 0;      // clients in a pooler's queue, on average
  double full_rate = 0;    // the rate in the moments when that queue kept every session at work
  double round_trips = 0;  // per transaction
  double logins = 0;       // per transaction
  bool saturated = false;  // the clients had more work than they got done
  bool backed_up = false;  // local clients were late on a full machine, and `think` is net of that

  [[nodiscard]] bool queues_in_pooler() const { return waiting >= 0.5; }
};

// Above this many logins per transaction, the clients have no pool to speak of.
inline constexpr double kChurn = 0.2;

Workload workload_of(const Load& load);

}  // namespace pool_manager::core
