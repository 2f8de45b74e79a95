// Pool sizes for a whole server: the cores and the connection budget are shared out among pools.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/sizing/peaks.h"
#include "core/sizing/workload.h"
#include "core/slots/quota.h"

namespace pool_manager::core {

struct ServerCapacity {
  Hardware hardware;
  std::string cores_source;
  int max_connections = 100;
  int unreserved = 100;  // slots that any ordinary role may take
};

struct PoolInput {
  Scope id;
  Evidence evidence;
  std::vector<Quota> quotas;  // the reservations and caps that its connections count towards
  int connection_limit = Model::kLargest;  // of its role
};

enum class Confidence { low, medium, high };
inline constexpr const char* kInsufficientData = "insufficient data";

const char* name_of(Confidence confidence);

// One pool's size, with each step that led to it.
struct Sizing {
  Confidence confidence = Confidence::low;
  Workload workload;
  double cores = 0;  // its share
  Bottleneck bottleneck = Bottleneck::cpu;
  double ceiling = 0;  // transactions per second
  double knee = 0;     // connections that reach 90% of the ceiling
  double busy = 0;     // connections that the observed rate keeps busy
  int useful = 0;      // beyond this, connections only wait for one another
  int wanted = 0;
  int wanted_but_for_locks = 0;
  int allowed = 0;  // the most that it could have beside the other pools
  int size = 0;

  [[nodiscard]] bool starved() const;
  [[nodiscard]] bool server_bound() const { return wanted >= useful; }
  [[nodiscard]] bool fills_its_locks() const {
    return bottleneck == Bottleneck::locks && workload.sessions >= knee;
  }
};

// One result for each input, in order.
std::vector<Sizing> size_pools(const std::vector<PoolInput>& pools, const ServerCapacity& server);

// A load that does not exist yet. Times are seconds per transaction.
struct PlannedLoad {
  double rate = 0;
  double hold = 0;
  std::optional<double> cpu;
};

Sizing size_plan(const PlannedLoad& plan, const ServerCapacity& server);

// 80% of max_connections: the rest is for administration, deployments and mistakes.
int pool_budget(const ServerCapacity& server);

struct InstanceSplit {
  int total = 0;
  int per_instance = 0;
  bool needs_pooler = false;  // one connection each is already too many
};

InstanceSplit split_among(const Sizing& sizing, int instances);

}  // namespace pool_manager::core
