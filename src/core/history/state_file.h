// The state file's envelope: magic, version, sections with their lengths, and a CRC-32 of it all.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pool_manager::core {

// Raise this whenever the layout of anything in a section changes.
inline constexpr std::uint32_t kStateVersion = 1;

std::uint32_t crc32(std::string_view bytes);

std::string seal_state(const std::vector<std::string>& sections);

// The sections, as views into `file`. Throws DamagedState unless there are `expected` of them.
std::vector<std::string_view> open_state(std::string_view file, std::size_t expected);

}  // namespace pool_manager::core
