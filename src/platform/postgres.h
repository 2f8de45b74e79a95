// Include this before any other PostgreSQL header, and wrap those in extern "C".
#pragma once

// PostgreSQL's headers redefine names of the C library, so the C++ ones must be read first.
#include <libintl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <concepts>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

extern "C" {
#include <postgres.h>

// This check of the list macros uses a built-in that only C has.
#undef AssertVariableIsOfTypeMacro
#define AssertVariableIsOfTypeMacro(variable, type) ((void)0)

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
}

#include "core/clock.h"

namespace pool_manager {

using core::Duration;
using core::kNoTime;
using core::Time;

inline Time to_time(TimestampTz timestamp) { return Time(Duration(timestamp)); }
inline TimestampTz to_timestamp(Time time) { return time.time_since_epoch().count(); }
inline Time current_time() { return to_time(GetCurrentTimestamp()); }
inline int64_t to_unix(Time time) { return timestamptz_to_time_t(to_timestamp(time)); }
inline Time from_unix(int64_t seconds) { return to_time(time_t_to_timestamptz(seconds)); }

// A zeroed array.
template <class T>
std::span<T> allocate(size_t count, MemoryContext memory = CurrentMemoryContext) {
  static_assert(std::is_trivially_destructible_v<T>);
  return {static_cast<T*>(MemoryContextAllocZero(memory, sizeof(T) * count)), count};
}

}  // namespace pool_manager

#ifdef USE_ASSERT_CHECKING
// With assertions, castNode calls a function that takes no const pointer.
inline Node* castNodeImpl(NodeTag type, const void* node) {
  return castNodeImpl(type, const_cast<void*>(node));
}
#endif
