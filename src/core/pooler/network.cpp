#include "core/pooler/network.h"

#include <algorithm>
#include <format>
#include <functional>

namespace pool_manager::core::pooler {
namespace {

Address masked(Address address, const Address& mask) {
  std::ranges::transform(address, mask, address.begin(), std::bit_and<>());
  return address;
}

}  // namespace

std::string address_text(const Address& address) {
  if (address.size() == 4) {
    return std::format("{}.{}.{}.{}", address[0], address[1], address[2], address[3]);
  }
  std::string text;
  for (std::size_t i = 0; i < address.size(); i += 2) {
    text += std::format("{}{:x}", i > 0 ? ":" : "", address[i] * 256 + address[i + 1]);
  }
  return text;
}

Network Network::with_prefix(const Address& address, std::size_t bits) {
  Address mask(address.size());
  for (std::size_t bit = 0; bit < std::min(bits, mask.size() * 8); ++bit) {
    mask[bit / 8] |= 0x80U >> (bit % 8);
  }
  return {address, mask};
}

bool Network::contains(const Address& other) const {
  return other.size() == address.size() && masked(other, mask) == masked(address, mask);
}

bool Network::contains(const Network& other) const {
  return contains(other.address) && masked(other.mask, mask) == mask;
}

std::string Network::text() const {
  return address_text(masked(address, mask)) + " " + address_text(mask);
}

}  // namespace pool_manager::core::pooler
