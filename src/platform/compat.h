// What differs between PostgreSQL 14 and 18.
#pragma once

#include "platform/postgres.h"

extern "C" {
#include "catalog/pg_auth_members.h"
#include "nodes/parsenodes.h"
#include "storage/proc.h"
#include "storage/procsignal.h"
#include "utils/guc_tables.h"
#include "utils/relcache.h"
#include "utils/timeout.h"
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

// Calls `visit` with each process in the lock's queue, in order. Needs the lock's partition lock.
template <class Visit>
void for_each_waiter(LOCK* lock, Visit visit) {
#if PG_VERSION_NUM >= 160000
  dlist_iter waiter;
  dclist_foreach(waiter, &lock->waitProcs) visit(dlist_container(PGPROC, links, waiter.cur));
#else
  const SHM_QUEUE* head = &lock->waitProcs.links;
  for (SHM_QUEUE* link = head->next; link != head; link = link->next) {
    visit(reinterpret_cast<PGPROC*>(link));
  }
#endif
}

// Calls `visit` with each PROCLOCK of the lock, held or awaited. Needs the lock's partition lock.
template <class Visit>
void for_each_holder(LOCK* lock, Visit visit) {
#if PG_VERSION_NUM >= 160000
  dlist_iter holder;
  dlist_foreach(holder, &lock->procLocks) visit(dlist_container(PROCLOCK, lockLink, holder.cur));
#else
  const SHM_QUEUE* head = &lock->procLocks;
  for (SHM_QUEUE* link = head->next; link != head; link = link->next) {
    visit(
        reinterpret_cast<PROCLOCK*>(reinterpret_cast<char*>(link) - offsetof(PROCLOCK, lockLink)));
  }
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
// Whether the current user is a superuser or was granted the parameter.
bool may_set_parameter(const char* name);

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
