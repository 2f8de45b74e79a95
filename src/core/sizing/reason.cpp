#include "core/sizing/reason.h"

#include <array>
#include <cmath>
#include <format>

namespace pool_manager::core {
namespace {

// Whole from 100 up, three significant digits below.
std::string number(double value) {
  return value >= 100 || value < 0.001 ? std::format("{:.0f}", value)
                                       : std::format("{:.3g}", value);
}

std::string duration(double seconds) {
  return seconds >= 1 ? number(seconds) + " s" : number(seconds * 1000) + " ms";
}

std::string percent(double part, double whole) {
  return number(whole > 0 ? std::round(100 * part / whole) : 0) + "%";
}

const char* name_of(Bottleneck bottleneck) {
  constexpr std::array kNames{"CPU", "locks", "disks"};
  return kNames[static_cast<std::size_t>(bottleneck)];
}

std::string littles_law(const Workload& w) {
  return number(w.rate) + " transactions/s x " + duration(w.hold) +
         " hold time = " + number(w.rate * w.hold) + " busy connections";
}

std::string hold_time(const Workload& w) {
  const std::array<std::pair<const char*, double>, 6> parts{
      {{"CPU", w.parts.cpu},
       {"waiting for a core", w.parts.run_queue},
       {"I/O and commit", w.parts.io},
       {"lock wait", w.parts.lock},
       {"other waits", w.parts.sleep},
       {"client time", w.parts.client}}};
  std::string text;
  for (const auto& [name, time] : parts) {
    if (time < 0.005 * w.hold) continue;
    text += (text.empty() ? "" : ", ") + std::string(name) + " " + percent(time, w.hold);
  }
  return " (" + text + ").";
}

std::string cores(const ServerCapacity& server) {
  return number(server.hardware.cores) + (server.hardware.cores == 1 ? " core (" : " cores (") +
         server.cores_source + ")";
}

std::string cores(const Sizing& s, const ServerCapacity& server) {
  const bool shared = s.cores < 0.99 * server.hardware.cores;
  return (shared ? "this pool's " + number(s.cores) + " of " : "") + cores(server);
}

std::string capacity(const Sizing& s, const ServerCapacity& server) {
  const Demand& d = s.workload.demand;
  std::string limit = cores(s, server) + " / " + duration(d.cpu);
  if (s.bottleneck == Bottleneck::locks) {
    limit = "about " + number(std::round(d.locks)) + " contended lock(s) held for " +
            duration(d.lock_share * d.cycle()) + " each, on " + cores(s, server) + ",";
  } else if (s.bottleneck == Bottleneck::disks) {
    limit = number(server.hardware.disks) + " effective disk(s) at " + duration(d.io) +
            " of I/O each, on " + cores(s, server) + ",";
  }
  return " Without queueing, a transaction needs " + duration(d.cpu) + " of CPU and " +
         duration(d.delay) + " of waits that overlap; " + limit + " allow " + number(s.ceiling) +
         " transactions/s, and " + number(s.knee) + " connections reach 90% of that.";
}

std::string verdict(const Sizing& s) {
  const std::string wanted = std::to_string(s.wanted);
  if (s.starved()) {
    return " The pool is starved: its " + number(std::round(s.workload.sessions)) +
           " connection(s) were always in use" +
           (s.workload.waiting > 0 ? ", " + number(s.workload.waiting) + " clients queued" : "") +
           " and the server had room. The next bottleneck is " + name_of(s.bottleneck) +
           ": raise it to " + wanted + " and ask again.";
  }
  if (s.server_bound()) {
    return std::string(" The bottleneck is ") + name_of(s.bottleneck) + ": " + wanted +
           " includes a margin, and more would only queue.";
  }
  return " There is no bottleneck at this rate: it needs " + number(s.busy) + ", and " + wanted +
         " absorb bursts.";
}

std::string budget(const Sizing& s, const ServerCapacity& server) {
  if (s.size >= s.wanted) return "";
  return " The connection budget cuts that to " + std::to_string(s.size) + ": all pools share " +
         std::to_string(pool_budget(server)) +
         " (80% of max_connections = " + std::to_string(server.max_connections) +
         "), outside other roles' reservations and within the role's own limit.";
}

std::string shortfall(const Sizing& s) {
  if (s.size >= s.wanted || s.size >= s.workload.rate * s.workload.hold) return "";
  return " That falls short of the planned rate: " + std::to_string(s.size) +
         " connections carry at most " + number(s.size / s.workload.hold) + " transactions/s.";
}

std::string instances_text(const Sizing& s, int instances) {
  if (instances == 1) return "";
  const InstanceSplit split = split_among(s, instances);
  const std::string count = std::to_string(instances);
  if (split.needs_pooler) {
    return " A pooler is needed: " + count + " instances with one connection each exceed the " +
           std::to_string(s.allowed) + " available. Put PgBouncer in transaction mode in front," +
           " with a pool of " + std::to_string(split.total) + ".";
  }
  return " " + count + " instances x " + std::to_string(split.per_instance) + " = " +
         std::to_string(split.total) + "." +
         (split.total > 2 * s.size ? " That is more than the load needs; a pooler would let them"
                                     " share " +
                                         std::to_string(s.size) + "."
                                   : "");
}

// Problems that no size solves.
std::string advice(const Sizing& s) {
  const Workload& w = s.workload;
  std::string text;
  if (w.think > 0.001 && w.think > 0.5 * w.demand.cycle()) {
    text += " The real fix is not a size: " + duration(w.think) +
            " of each transaction is client time. Move client work out of transactions.";
  }
  if (w.logins > kChurn) {
    text += " The real fix is not a size: there is a new connection for every " +
            number(1 / w.logins) +
            " transaction(s). Replace the connection per request with a pool or a pooler.";
  }
  if (s.bottleneck == Bottleneck::locks && s.server_bound()) {
    text += " For more throughput, hold the contended locks for less time.";
  }
  return text;
}

}  // namespace

const char* bottleneck_of(const Sizing& sizing) {
  if (sizing.starved()) return "pool size";
  if (sizing.size < sizing.wanted) return "connection budget";
  return sizing.server_bound() ? name_of(sizing.bottleneck) : "demand";
}

std::string reason_for_no_size(const ServerCapacity& server) {
  return kInsufficientData +
         (": sizing needs up to ten seconds of traffic. Until then, start from " + cores(server) +
          " x 2 + " + number(server.hardware.disks) + " effective disk(s) = " +
          std::to_string(server.hardware.rule_of_thumb()) + " for the whole server.");
}

std::string reason_for(const Sizing& sizing, const ServerCapacity& server, int instances) {
  return "At the peak, " + littles_law(sizing.workload) + hold_time(sizing.workload) +
         capacity(sizing, server) + verdict(sizing) + budget(sizing, server) +
         instances_text(sizing, instances) + advice(sizing);
}

std::string brief_reason_for(const Sizing& sizing) {
  const std::string limit = sizing.server_bound()
                                ? std::string("the bottleneck, ") + name_of(sizing.bottleneck) +
                                      ", allows " + number(sizing.ceiling) + " transactions/s"
                                : "that covers the demand";
  return littles_law(sizing.workload) + "; " + std::to_string(sizing.wanted) +
         " are recommended: " + limit;
}

std::string reason_for_plan(const Sizing& sizing, const ServerCapacity& server, int instances) {
  std::string text = littles_law(sizing.workload) + ".";
  if (sizing.ceiling > 0) {
    text += capacity(sizing, server);
  } else {
    text += " On " + cores(sizing, server) + " this holds if a transaction needs less than " +
            duration(sizing.cores / sizing.workload.rate) + " of CPU; give cpu_time to check.";
  }
  if (sizing.ceiling > 0 && sizing.ceiling < sizing.workload.rate) {
    text += " No pool size reaches the planned rate.";
  }
  return text +
         (sizing.ceiling > 0 && sizing.server_bound()
              ? verdict(sizing)
              : " With room for bursts: " + std::to_string(sizing.wanted) + ".") +
         budget(sizing, server) + shortfall(sizing) + instances_text(sizing, instances);
}

}  // namespace pool_manager::core
