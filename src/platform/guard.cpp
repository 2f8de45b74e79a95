#include "platform/guard.h"

namespace pool_manager {

void report_exception(bool out_of_memory, const char* what) {
  if (out_of_memory) ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));
  ereport(ERROR, (errcode(ERRCODE_INTERNAL_ERROR), errmsg("pool_manager failed: %s", what)));
  pg_unreachable();
}

}  // namespace pool_manager
