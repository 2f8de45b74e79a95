// Addresses and ports, through the C library. Nothing here calls PostgreSQL.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/pooler/network.h"

namespace pool_manager {

std::optional<core::pooler::Address> parse_numeric_address(const std::string& text);

// This machine's network interfaces.
std::vector<core::pooler::Network> own_networks();

// Where a program on this machine reaches a listener on a comma-separated list of hosts.
std::vector<core::pooler::Address> reachable_addresses(const std::string& hosts);

// Why a new process could not listen there; empty if it could. PgBouncer itself carries on without
// an address that is taken, and with several processes it would share the port with a stranger.
std::optional<std::string> obstacle_to_listening(const std::string& hosts, int port);

}  // namespace pool_manager
