// Reads policy from the catalogs. Needs a transaction; the result lives as long as the current
// memory context. A backend also sees its own uncommitted changes.
#pragma once

#include "platform/postgres.h"

#include "core/policy/policy.h"

namespace pool_manager {

// Every role, membership, database and setting. Works without a database.
const core::Catalog& load_catalog();

// Only what bears on one role in one database, by index: a login costs the same with any number
// of roles.
const core::Catalog& load_catalog_for(core::Scope session);

// Only the role and its memberships, which can be read before a database is chosen.
const core::Catalog& load_memberships(Oid role);

// Takes the locks that load_catalog needs, unless that would mean waiting.
bool try_lock_catalogs();

}  // namespace pool_manager
