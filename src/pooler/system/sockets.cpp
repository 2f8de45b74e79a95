#include "pooler/system/sockets.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <sstream>
#include <system_error>

namespace pool_manager {
namespace {

using core::pooler::Address;

using Endpoints = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

template <class T>
Address bytes_of(const T& value) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(&value);
  return {first, first + sizeof(value)};
}

Address address_of(const sockaddr* address, int family) {
  if (family == AF_INET) return bytes_of(reinterpret_cast<const sockaddr_in*>(address)->sin_addr);
  return bytes_of(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

Endpoints look_up(const char* host, int port, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host, std::to_string(port).c_str(), &hints, &found);
  return {error == 0 ? found : nullptr, freeaddrinfo};
}

std::vector<std::string> split_hosts(std::string hosts) {
  std::ranges::replace(hosts, ',', ' ');
  std::istringstream words(hosts);
  std::vector<std::string> result;
  for (std::string host; words >> host;) result.push_back(host);
  return result;
}

Endpoints listening_endpoints(const std::string& host, int port) {
  return look_up(host == "*" ? nullptr : host.c_str(), port, AI_PASSIVE);
}

// The errno of a trial, with the socket options that PgBouncer uses.
int try_to_bind(const addrinfo& endpoint) {
  const int descriptor = socket(endpoint.ai_family, SOCK_STREAM, 0);
  if (descriptor < 0) return errno;
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  if (endpoint.ai_family == AF_INET6) {
    setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on));
  }
  const int error = bind(descriptor, endpoint.ai_addr, endpoint.ai_addrlen) == 0 ? 0 : errno;
  close(descriptor);
  return error;
}

}  // namespace

// getaddrinfo, as in the server, so that "127.1" is an address for both.
std::optional<Address> parse_numeric_address(const std::string& text) {
  const Endpoints found = look_up(text.c_str(), 0, AI_NUMERICHOST);
  if (!found) return std::nullopt;
  return address_of(found->ai_addr, found->ai_family);
}

std::vector<core::pooler::Network> own_networks() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    throw std::system_error(errno, std::generic_category(), "could not list network interfaces");
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::vector<core::pooler::Network> networks;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_netmask == nullptr) continue;
    const int family = each->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    networks.push_back({address_of(each->ifa_addr, family), address_of(each->ifa_netmask, family)});
  }
  return networks;
}

std::vector<Address> reachable_addresses(const std::string& hosts) {
  std::vector<Address> addresses;
  for (const std::string& host : split_hosts(hosts)) {
    const Endpoints found = listening_endpoints(host, 0);
    for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
      Address address = address_of(each->ai_addr, each->ai_family);
      if (address == Address(address.size())) {
        address =
            address.size() == 4 ? bytes_of(htonl(INADDR_LOOPBACK)) : bytes_of(in6addr_loopback);
      }
      addresses.push_back(address);
    }
  }
  // "localhost" may name an IPv6 address that the machine does not have.
  std::ranges::stable_partition(addresses,
                                [](const Address& address) { return address.size() == 4; });
  return addresses;
}

std::optional<std::string> obstacle_to_listening(const std::string& hosts, int port) {
  std::string obstacle = "no address is given";
  bool possible = false;
  for (const std::string& host : split_hosts(hosts)) {
    const Endpoints found = listening_endpoints(host, port);
    if (!found) return "the host " + host + " is unknown";
    for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
      const int error = try_to_bind(*each);
      if (error == EADDRINUSE) return "another program has it on " + host;
      possible |= error == 0;
      obstacle = host + ": " + strerror(error);
    }
  }
  return possible ? std::nullopt : std::optional(obstacle);
}

}  // namespace pool_manager
