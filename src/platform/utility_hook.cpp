#include "platform/utility_hook.h"

#include "platform/chain.h"

extern "C" {
#include "tcop/utility.h"
}

namespace pool_manager {
namespace {

ProcessUtility_hook_type next_hook = nullptr;

void process_utility(PlannedStmt* statement, const char* query, bool read_only,
                     ProcessUtilityContext context, ParamListInfo parameters,
                     QueryEnvironment* environment, DestReceiver* destination,
                     QueryCompletion* completion) {
  if (IsA(statement->utilityStmt, AlterRoleSetStmt) ||
      IsA(statement->utilityStmt, AlterDatabaseSetStmt)) {
    statement = static_cast<PlannedStmt*>(copyObjectImpl(statement));
    read_only = false;
  }
  const NodeTag tag = nodeTag(statement->utilityStmt);
  before_utility(statement->utilityStmt);
  next_hook(statement, query, read_only, context, parameters, environment, destination, completion);
  after_utility(tag);
}

}  // namespace

void install_utility_hook() {
  next_hook = chain_hook(ProcessUtility_hook, process_utility, standard_ProcessUtility);
}

}  // namespace pool_manager
