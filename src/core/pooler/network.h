// IP address ranges, as pg_hba.conf writes them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pool_manager::core::pooler {

using Address = std::vector<std::uint8_t>;  // 4 or 16 bytes

std::string address_text(const Address& address);

struct Network {
  Address address;
  Address mask;

  static Network with_prefix(const Address& address, std::size_t bits);

  bool operator==(const Network&) const = default;
  [[nodiscard]] bool contains(const Address& other) const;
  [[nodiscard]] bool contains(const Network& other) const;

  // For PgBouncer, which never matches an address that has bits outside its mask.
  [[nodiscard]] std::string text() const;
};

}  // namespace pool_manager::core::pooler
