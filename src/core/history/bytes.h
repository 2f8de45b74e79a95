// Plain values to bytes and back, in the machine's own layout, like the rest of a data directory.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace pool_manager::core {

class DamagedState : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void require_intact(bool intact, const char* otherwise) {
  if (!intact) throw DamagedState(otherwise);
}

template <typename Value>
void put(std::string& bytes, const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  require_intact(count <= bytes.size(), "it ends too early");
  const auto taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

template <typename Value>
Value take(std::string_view& bytes) {
  static_assert(std::is_trivially_copyable_v<Value>);
  Value value;
  std::memcpy(&value, take_bytes(bytes, sizeof value).data(), sizeof value);
  return value;
}

// Times are Unix seconds; the bound keeps arithmetic on them from overflowing.
inline void require_time(std::int64_t at) {
  require_intact(at >= 0 && at < (std::int64_t{1} << 40), "a time is out of range");
}

}  // namespace pool_manager::core
