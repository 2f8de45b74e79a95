// Tells whether a change to the catalogs lets a role out of a limit.
#pragma once

#include "core/policy/catalog.h"

namespace pool_manager::core {

struct Loosening {
  Oid role;
  Setting setting;
  int limit;  // the value that held before
};

// Whether anything is enforced, capped or queued anywhere.
bool has_binding_settings(const Catalog& catalog);

// The first enforced timeout, cap or queue limit of `role` that binds less after the change,
// in any database, or that the change overrides in a more specific place.
std::optional<Loosening> find_loosening(const Catalog& before, const Catalog& after, Oid role);

// The same, over every role.
std::optional<Loosening> find_loosening(const Catalog& before, const Catalog& after);

}  // namespace pool_manager::core
