#include "core/history/state_file.h"

#include <array>

#include "core/history/bytes.h"

namespace pool_manager::core {
namespace {

constexpr std::string_view kMagic = "pool_mgr";

constexpr std::array<std::uint32_t, 256> kCrcTable = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
    table[byte] = crc;
  }
  return table;
}();

}  // namespace

std::uint32_t crc32(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = kCrcTable[(crc ^ byte) & 0xFF] ^ (crc >> 8);
  return ~crc;
}

std::string seal_state(const std::vector<std::string>& sections) {
  std::string file(kMagic);
  put(file, kStateVersion);
  for (const auto& section : sections) {
    put<std::uint64_t>(file, section.size());
    file += section;
  }
  put(file, crc32(file));
  return file;
}

std::vector<std::string_view> open_state(std::string_view file, std::size_t expected) {
  auto rest = file;
  require_intact(take_bytes(rest, kMagic.size()) == kMagic, "it is not a state file");
  require_intact(take<std::uint32_t>(rest) == kStateVersion, "it has another format version");
  std::vector<std::string_view> sections;
  while (sections.size() < expected) {
    const auto length = take<std::uint64_t>(rest);
    sections.push_back(take_bytes(rest, length));
  }
  const auto checksum = crc32(file.substr(0, file.size() - rest.size()));
  require_intact(take<std::uint32_t>(rest) == checksum && rest.empty(), "its checksum is wrong");
  return sections;
}

}  // namespace pool_manager::core
