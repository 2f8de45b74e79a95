// What differs between PostgreSQL 14 and 18 in where a session keeps its settings.
#pragma once

#include "platform/compat.h"

namespace pool_manager::compat {

#if PG_VERSION_NUM >= 160000

inline constexpr bool kVisitsDefaultGucs = false;

// Listing all settings sorts them, which is slow. Those that are not at their default are on a
// ring, whose head is private: it is the one node that belongs to no setting.
inline const dlist_node* non_default_gucs = nullptr;

inline void prepare_guc_visits() {
  int count = 0;
  config_generic** first = get_guc_variables(&count);
  const std::span<config_generic*> all(first, count);
  const auto is_setting = [&](const dlist_node* node) {
    return std::any_of(all.begin(), all.end(),
                       [&](const config_generic* guc) { return &guc->nondef_link == node; });
  };
  const dlist_node* node = &find_guc("shared_preload_libraries")->nondef_link;
  while (is_setting(node)) node = node->next;
  non_default_gucs = node;
}

// Calls `visit`, which must change none, with at least each setting that is not at its default.
template <class Visit>
void visit_gucs(Visit visit) {
  for (dlist_node* node = non_default_gucs->next; node != non_default_gucs; node = node->next) {
    visit(*dlist_container(config_generic, nondef_link, node));
  }
}

// Faster than a visit. May be null for an unusual name.
inline config_generic* guess_guc(const char* name) { return find_guc(name); }

#else

inline constexpr bool kVisitsDefaultGucs = true;

inline config_generic* guess_guc(const char* name) {
  config_generic** end = get_guc_variables() + GetNumConfigOptions();
  config_generic** found = std::partition_point(
      get_guc_variables(), end,
      [&](const config_generic* guc) { return pg_strcasecmp(guc->name, name) < 0; });
  return found != end && pg_strcasecmp((*found)->name, name) == 0 ? *found : nullptr;
}

inline void prepare_guc_visits() {}

template <class Visit>
void visit_gucs(Visit visit) {
  for (config_generic* guc :
       std::span<config_generic*>(get_guc_variables(), GetNumConfigOptions())) {
    visit(*guc);
  }
}

#endif

}  // namespace pool_manager::compat
