// What differs between PostgreSQL 14 and 18 for the queue.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "utils/wait_event.h"
}

namespace pool_manager::compat {

// Before 17, all extensions share one wait event.
inline uint32 named_wait_event([[maybe_unused]] const char* name) {
#if PG_VERSION_NUM >= 170000
  return WaitEventExtensionNew(name);
#else
  return PG_WAIT_EXTENSION;
#endif
}

#if PG_VERSION_NUM >= 170000
inline constexpr uint32 kBufferPinWait = PG_WAIT_BUFFERPIN;
#else
inline constexpr uint32 kBufferPinWait = PG_WAIT_BUFFER_PIN;
#endif

}  // namespace pool_manager::compat
