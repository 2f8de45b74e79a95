#include "core/sessions/harm.h"

#include <tuple>

namespace pool_manager::core {
namespace {

// Briefer waits are ordinary contention between statements.
constexpr Duration kBlockingIsCritical = std::chrono::milliseconds(100);
constexpr int kXminAgeIsWarning = 1'000'000;

std::string counted(int count, const char* noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

const char* situation(const Harm& harm) {
  if (harm.state == State::Aborted) return "failed and waiting on its client to roll back for ";
  if (harm.state != State::Active) return "waiting on its client for ";
  return harm.wait == Wait::ClientWrite ? "waiting on its client to read results for "
                                        : "waiting on its client in mid-protocol for ";
}

}  // namespace

bool Harm::worse_than(const Harm& other) const {
  return std::tie(blocked_sessions, xmin_age, transaction_age) >
         std::tie(other.blocked_sessions, other.xmin_age, other.transaction_age);
}

const char* Harm::severity(Duration warn_after) const {
  if (blocked_sessions > 0 && idle_for >= kBlockingIsCritical) return "critical";
  const bool harmful =
      blocked_sessions > 0 || (xmin_age >= kXminAgeIsWarning && transaction_age >= warn_after);
  return harmful || idle_for >= warn_after ? "warning" : "notice";
}

FixedText<256> Harm::reason() const {
  std::string text = situation(*this) + format_age(idle_for);
  if (blocked_sessions > 0) text += "; blocks " + counted(blocked_sessions, "session");
  if (xmin_age > 0) text += "; holds back vacuum by " + counted(xmin_age, "transaction");
  return {text};
}

}  // namespace pool_manager::core
