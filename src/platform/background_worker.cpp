#include "platform/background_worker.h"

extern "C" {
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/wait_event.h"
}

namespace pool_manager {

void register_worker(const char* name, const char* entry) {
  if (IsBinaryUpgrade) return;
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_ConsistentState;
  worker.bgw_restart_time = 1;
  strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
  strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
  strlcpy(worker.bgw_library_name, "pool_manager", sizeof(worker.bgw_library_name));
  strlcpy(worker.bgw_function_name, entry, sizeof(worker.bgw_function_name));
  RegisterBackgroundWorker(&worker);
}

void start_worker() {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  pqsignal(SIGINT, SIG_IGN);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
}

void wait_for_latch(Duration timeout) {
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                  std::max<int64_t>(milliseconds, 0), PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  CHECK_FOR_INTERRUPTS();
}

bool reload_configuration() {
  if (ConfigReloadPending == 0) return false;
  ConfigReloadPending = 0;
  ProcessConfigFile(PGC_SIGHUP);
  return true;
}

}  // namespace pool_manager
