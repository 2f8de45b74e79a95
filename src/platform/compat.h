// What differs between PostgreSQL 14 and 18.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "catalog/pg_auth_members.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "nodes/parsenodes.h"
#include "storage/proc.h"
#include "storage/procsignal.h"
#include "utils/guc_tables.h"
#include "utils/relcache.h"
#include "utils/timeout.h"
#include "utils/wait_event.h"
}

namespace pool_manager::compat {

// PostgreSQL's own transaction_timeout timer, from 17.
#if PG_VERSION_NUM >= 170000
inline constexpr std::optional<TimeoutId> kTransactionTimer = TRANSACTION_TIMEOUT;
#else
inline constexpr std::optional<TimeoutId> kTransactionTimer;
#endif
inline constexpr int kTransactionTimeoutCode = MAKE_SQLSTATE('2', '5', 'P', '0', '4');

// Whether a name in pg_hba.conf that starts with a slash is a regular expression.
inline constexpr bool kHbaHasPatterns = PG_VERSION_NUM >= 160000;

inline bool has_transaction(const PGPROC& process) {
#if PG_VERSION_NUM >= 170000
  return process.vxid.lxid != InvalidLocalTransactionId;
#else
  return process.lxid != InvalidLocalTransactionId;
#endif
}

inline int process_number(const PGPROC* process) {
  return static_cast<int>(process - ProcGlobal->allProcs);
}

// Before 17, all extensions share one wait event.
inline uint32 named_wait_event([[maybe_unused]] const char* name) {
#if PG_VERSION_NUM >= 170000
  return WaitEventExtensionNew(name);
#else
  return PG_WAIT_EXTENSION;
#endif
}

#if PG_VERSION_NUM >= 170000
inline constexpr uint32 kBufferPinWait = PG_WAIT_BUFFERPIN;
#else
inline constexpr uint32 kBufferPinWait = PG_WAIT_BUFFER_PIN;
#endif

// Calls `visit` with each T on a list of the lock manager, in order. `link` is the offset of the
// list's node in a T. Needs the partition lock.
template <class T, class List, class Visit>
void for_each_linked(List& list, size_t link, Visit visit) {
#if PG_VERSION_NUM >= 160000
  auto* head = &list.head;
#else
  auto* head = &list;
#endif
  for (auto* node = head->next; node != nullptr && node != head; node = node->next) {
    visit(reinterpret_cast<T*>(reinterpret_cast<char*>(node) - link));
  }
}

template <class Visit>
void for_each_waiter(LOCK* lock, Visit visit) {
#if PG_VERSION_NUM >= 160000
  for_each_linked<PGPROC>(lock->waitProcs.dlist, offsetof(PGPROC, links), visit);
#else
  for_each_linked<PGPROC>(lock->waitProcs.links, offsetof(PGPROC, links), visit);
#endif
}

// The relations in this backend's fast-path lock slots, free ones included. Needs fpInfoLock.
inline std::span<const Oid> fast_path_relations() {
#if PG_VERSION_NUM >= 180000
  return {MyProc->fpRelId, static_cast<size_t>(FastPathLockSlotsPerBackend())};
#else
  return {MyProc->fpRelId, FP_LOCK_SLOTS_PER_BACKEND};
#endif
}

inline bool walk_children(PlanState* node, bool (*visit)(PlanState*, void*)) {
#if PG_VERSION_NUM >= 160000
  return planstate_tree_walker(node, visit, nullptr);
#else
  return planstate_tree_walker(
      node, reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(visit)), nullptr);
#endif
}

void when_shared_memory_is_sized(void (*reserve)());

// Slots that PostgreSQL itself keeps from ordinary roles.
int server_reserved_slots();
// Whether the role may use the reserved_connections of version 16 and later.
bool has_server_reservation(Oid role);
bool has_free_slots(int count);

void signal_process(const PGPROC& process, ProcSignalReason reason);

// Null if there is no such setting.
config_generic* find_guc(const char* name);
// Memory for a check hook's `extra`; null when there is none left.
void* allocate_guc_extra(size_t size);
void reserve_guc_prefix(const char* prefix);
// Whether the role is a superuser or was granted the parameter.
bool role_may_set(Oid role, const char* name);

// Whether a grant makes a member of a group, rather than only its administrator.
bool confers_membership(const FormData_pg_auth_members& grant);

// Whether a reload would accept pg_hba.conf as it is on disk. Version 14 keeps its parser to
// itself.
std::optional<bool> hba_file_is_valid();

// The text of a string constant, to change in place; null for any other node.
char* string_constant(Node* node);

// Enough of a relation to read a shared catalog's pages. Free it with FreeFakeRelcacheEntry.
Relation open_shared_storage(Oid relation);

}  // namespace pool_manager::compat
