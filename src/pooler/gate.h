// Gathers what decides access through the pooler: pg_hba.conf as the server has loaded it, the
// roles' secrets, and the ways to reach the server.
#pragma once

#include "platform/postgres.h"

#include "core/pooler/access.h"
#include "core/pooler/roster.h"

namespace pool_manager {

class Gate {
 public:
  // At a worker's start, pg_hba.conf may have been edited and not yet reloaded. The rules are then
  // taken from the copy that its predecessor saved.
  void read_rules(bool at_start);
  static void forget_rules();

  // Brings the roster's secrets up to date, and plans access again if anything it depends on has
  // changed. Says whether it did.
  bool refresh(const core::pooler::Roster& roster, bool roster_is_new);

  [[nodiscard]] const core::pooler::Access& access() const { return access_; }

 private:
  bool restore_rules();
  bool read_secrets(const core::pooler::Roster& roster);
  bool read_interfaces();
  void match_patterns(const core::pooler::Roster& roster);
  void plan(const core::pooler::Roster& roster);

  std::vector<core::pooler::HbaLine> lines_;
  std::string fault_;  // why lines_ are not those of the file
  bool outdated_ = false;
  std::set<std::pair<std::string, std::string>> pattern_matches_;
  core::pooler::Server server_;
  core::pooler::Access access_;
};

// The ways to this server, cheapest first. In the current memory context.
std::vector<core::pooler::Link>& links_to_server();

}  // namespace pool_manager
