#include "core/sizing/recommend.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

namespace pool_manager::core {
namespace {

// Sizes from the knee to twice the knee are good. Aiming at their geometric middle leaves equal
// room for errors of measurement on both sides.
constexpr double kKneeShare = 0.9;
constexpr double kKneeMargin = 1.41;

constexpr std::int64_t kSamePeak = 60;  // seconds
constexpr double kWaitingShare = 0.1;
constexpr int kSmallestPool = 2;  // with one, a single slow statement stops the application

int whole(double connections) {
  return static_cast<int>(std::ceil(std::min<double>(connections, Model::kLargest) - 1e-3));
}

// Room for random arrivals, but never more than twice what the rate itself needs.
int with_headroom(double busy) {
  return std::max(kSmallestPool, std::min(connections_for_arrivals(busy, kWaitingShare),
                                          2 * whole(kKneeShare * busy)));
}

void find_knee(const Model& model, Sizing& sizing) {
  sizing.bottleneck = model.bottleneck();
  sizing.ceiling = model.ceiling();
  sizing.knee = model.connections_for(kKneeShare * sizing.ceiling);
  sizing.useful = std::max(kSmallestPool, whole(kKneeMargin * sizing.knee));
}

// At the server's limit, or in a saturated pool, what the clients would ask for is unknown, unless
// a pooler counted those who waited.
int connections_asked(const Sizing& sizing) {
  const Workload& workload = sizing.workload;
  if (workload.saturated && workload.waiting > 0)
    return with_headroom(workload.sessions + workload.waiting);
  const bool hidden = workload.saturated || workload.rate >= kKneeShare * sizing.ceiling;
  return hidden ? Model::kLargest : with_headroom(sizing.busy);
}

// Under a CPU quota, or in bursts, the cores fill without the machine looking full. The wait for
// them then passes for client time, and each size seems to call for a larger one. So a pool that is
// well on its way gets no more than would reach the ceiling at the present hold time.
int most_worth_trying(const Sizing& sizing) {
  const Workload& workload = sizing.workload;
  const bool applies = workload.queues_in_pooler() && !workload.backed_up &&
                       sizing.bottleneck == Bottleneck::cpu &&
                       workload.full_rate > sizing.ceiling / 2;
  if (!applies) return Model::kLargest;
  const double room = std::max(sizing.ceiling / workload.full_rate, 1.0);
  return std::max(kSmallestPool, whole(workload.sessions * room));
}

void size_alone(Sizing& sizing, const ServerCapacity& server) {
  const Workload& workload = sizing.workload;
  const Hardware share{sizing.cores, server.hardware.disks};
  const Model model(workload.demand, share);
  Demand at_knee = workload.demand;
  if (model.bottleneck() == Bottleneck::cpu && at_knee.locks <= 0)
    at_knee.delay += workload.stretch;
  find_knee(Model(at_knee, share), sizing);
  sizing.useful = std::min(sizing.useful, most_worth_trying(sizing));
  sizing.busy = model.connections_for(std::min(workload.rate, kKneeShare * sizing.ceiling));
  sizing.wanted = std::min(sizing.useful, connections_asked(sizing));
}

int wanted_but_for_locks(Sizing sizing, const ServerCapacity& server) {
  if (std::exchange(sizing.workload.demand.locks, 0) > 0) size_alone(sizing, server);
  return sizing.wanted;
}

// The level at which the claims, each cut to it, add up to the supply (max-min fairness).
double fair_level(std::vector<double> claims, double supply) {
  std::ranges::sort(claims);
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const double level = supply / static_cast<double>(claims.size() - i);
    if (claims[i] > level || i + 1 == claims.size()) return level;
    supply -= claims[i];
  }
  return supply;
}

// What the others leave of `supply` if this claim were boundless.
double share_beside(std::vector<double> claims, std::size_t own, double supply) {
  claims[own] = supply;
  return fair_level(std::move(claims), supply);
}

// A saturated pool would take all it can get, for the share of the time in which it is saturated.
double cores_claimed(const Workload& workload, const Hardware& hardware) {
  if (!workload.saturated) return workload.rate * workload.demand.cpu;
  const double share = workload.queues_in_pooler() ? workload.rate / workload.full_rate : 1;
  return share * Model(workload.demand, hardware).ceiling() * workload.demand.cpu;
}

// How much of its claim a pool makes at the time of another's peak: all if it peaked then too, or
// else as much as it is at work at all.
double presence(const Evidence& pool, std::int64_t at) {
  if (std::abs(pool.peak.end - at) <= kSamePeak) return 1;
  const auto span = static_cast<double>(std::max(at, pool.peak.end) - std::min(at, pool.since));
  return std::min(pool.observed / span, 1.0);
}

// The connections that are still to be had.
class Budget {
 public:
  explicit Budget(const ServerCapacity& server)
      : left_(pool_budget(server)), unreserved_(server.unreserved) {}

  int room_for(const PoolInput& pool) {
    int room = std::min({left_, std::max(unreserved_, 0) + unused_reservations(pool),
                         pool.connection_limit - of_role_[pool.id.role]});
    for (const Quota& quota : pool.quotas) {
      if (quota.max_slots > 0) room = std::min(room, quota.max_slots - held_[quota.scope]);
    }
    return std::max(room, 0);
  }

  void take_one(const PoolInput& pool) {
    --left_;
    ++of_role_[pool.id.role];
    if (unused_reservations(pool) == 0) --unreserved_;
    for (const Quota& quota : pool.quotas) ++held_[quota.scope];
  }

 private:
  int unused_reservations(const PoolInput& pool) {
    int most = 0;
    for (const Quota& quota : pool.quotas)
      most = std::max(most, quota.reserved - held_[quota.scope]);
    return most;
  }

  int left_;
  int unreserved_;
  std::map<Scope, int> held_;
  std::map<Oid, int> of_role_;
};

// Hands out connections in rounds, one to each pool that wants another. Every pool gets its first.
void share_connections(const std::vector<PoolInput>& pools, const ServerCapacity& server,
                       std::vector<Sizing>& sizes) {
  Budget budget(server);
  for (int round = 1, granted = 1; granted > 0; ++round) {
    granted = 0;
    for (std::size_t i = 0; i < pools.size(); ++i) {
      if (sizes[i].wanted < round || (round > 1 && budget.room_for(pools[i]) == 0)) continue;
      budget.take_one(pools[i]);
      ++sizes[i].size;
      ++granted;
    }
  }
  for (std::size_t i = 0; i < pools.size(); ++i) {
    sizes[i].allowed = sizes[i].size + budget.room_for(pools[i]);
  }
}

Confidence confidence_in(const Evidence& evidence, const Sizing& sizing) {
  const bool thin = evidence.peak.load[Measure::transactions] < 100;
  if (thin || evidence.observed < 300 || sizing.starved()) return Confidence::low;
  return evidence.observed >= PoolPeaks::kDay ? Confidence::high : Confidence::medium;
}

}  // namespace

const char* name_of(Confidence confidence) {
  constexpr std::array kNames{"low", "medium", "high"};
  return kNames[static_cast<std::size_t>(confidence)];
}

bool Sizing::starved() const {
  return workload.saturated && workload.sessions < std::min<double>(knee, wanted) &&
         workload.rate < kKneeShare * ceiling;
}

int pool_budget(const ServerCapacity& server) {
  return std::max(server.max_connections * 4 / 5, 1);
}

std::vector<Sizing> size_pools(const std::vector<PoolInput>& pools, const ServerCapacity& server) {
  std::vector<Sizing> sizes(pools.size());
  std::vector<double> claims(pools.size());
  for (std::size_t i = 0; i < pools.size(); ++i) {
    sizes[i].workload = workload_of(pools[i].evidence.peak.load);
    claims[i] = cores_claimed(sizes[i].workload, server.hardware);
  }
  for (std::size_t i = 0; i < pools.size(); ++i) {
    auto rivals = claims;
    for (std::size_t j = 0; j < pools.size(); ++j)
      rivals[j] *= presence(pools[j].evidence, pools[i].evidence.peak.end);
    sizes[i].cores = share_beside(std::move(rivals), i, server.hardware.cores);
    size_alone(sizes[i], server);
    sizes[i].wanted_but_for_locks = wanted_but_for_locks(sizes[i], server);
    sizes[i].confidence = confidence_in(pools[i].evidence, sizes[i]);
  }
  share_connections(pools, server, sizes);
  return sizes;
}

Sizing size_plan(const PlannedLoad& plan, const ServerCapacity& server) {
  std::vector<Sizing> sizes(1);
  Sizing& sizing = sizes.front();
  sizing.workload.rate = plan.rate;
  sizing.workload.hold = plan.hold;
  sizing.cores = server.hardware.cores;
  sizing.busy = plan.rate * plan.hold;
  sizing.useful = Model::kLargest;
  if (plan.cpu) {
    sizing.workload.demand.cpu = *plan.cpu;
    sizing.workload.demand.delay = plan.hold - *plan.cpu;
    Model model(sizing.workload.demand, server.hardware);
    find_knee(model, sizing);
  }
  sizing.wanted = std::min(sizing.useful, with_headroom(sizing.busy));
  share_connections({PoolInput{}}, server, sizes);
  return sizing;
}

InstanceSplit split_among(const Sizing& sizing, int instances) {
  if (instances > sizing.allowed) return {sizing.size, 1, true};
  const int each = std::min((sizing.size - 1) / instances + 1, sizing.allowed / instances);
  return {each * instances, each, false};
}

}  // namespace pool_manager::core
