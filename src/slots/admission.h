// Lets a login in or refuses it, once the server's own checks have passed.
#pragma once

#include "core/slots/ledger.h"
#include "sessions/registry.h"

namespace pool_manager {

// Needs the exclusive registry lock, held until the session has its slot.
// A role that PostgreSQL itself reserves slots for is held to its caps only.
std::optional<core::Refusal> check_admission(const Identity& session, bool has_server_reservation);

[[noreturn]] void refuse_login(const Identity& session, const core::Refusal& refusal);

}  // namespace pool_manager
