#include "settings.h"

#include "platform/postgres.h"

extern "C" {
#include "utils/guc.h"
}

namespace pool_manager::settings {

void define() {
  DefineCustomBoolVariable("pool_manager.enabled",
                           "Lets pool_manager act. When off, it only observes.", nullptr, &enabled,
                           enabled, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("pool_manager.sample_interval", "Time between two samples of the load.",
                          nullptr, &sample_interval, sample_interval, 100, 60'000, PGC_SIGHUP,
                          GUC_UNIT_MS, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("pool_manager.idle_warn_after",
                          "Idle time after which an open transaction is a warning.", nullptr,
                          &idle_warn_after, idle_warn_after, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS,
                          nullptr, nullptr, nullptr);
  DefineCustomIntVariable("pool_manager.max_pools",
                          "Pairs of database and role that are counted apart.",
                          "The rest are counted together.", &max_pools, max_pools, 8, 10'000,
                          PGC_POSTMASTER, 0, nullptr, nullptr, nullptr);
}

}  // namespace pool_manager::settings
