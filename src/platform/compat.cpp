#include "platform/compat.h"

extern "C" {
#include "access/xlogutils.h"
#include "catalog/pg_authid_d.h"
#include "catalog/pg_tablespace_d.h"
#include "libpq/hba.h"
#include "postmaster/postmaster.h"
#include "storage/fd.h"
#include "utils/acl.h"
#include "utils/relmapper.h"
}

namespace pool_manager::compat {

void when_shared_memory_is_sized(void (*reserve)()) {
#if PG_VERSION_NUM >= 150000
  static void (*ours)() = reserve;
  static shmem_request_hook_type next = shmem_request_hook;
  shmem_request_hook = [] {
    if (next != nullptr) next();
    ours();
  };
#else
  reserve();
#endif
}

int server_reserved_slots() {
#if PG_VERSION_NUM >= 160000
  return SuperuserReservedConnections + ReservedConnections;
#else
  return ReservedBackends;
#endif
}

bool has_server_reservation([[maybe_unused]] Oid role) {
#if PG_VERSION_NUM >= 160000
  return ReservedConnections > 0 && has_privs_of_role(role, ROLE_PG_USE_RESERVED_CONNECTIONS);
#else
  return false;
#endif
}

bool has_free_slots(int count) {
#if PG_VERSION_NUM >= 160000
  int free_slots = 0;
  return count == 0 || HaveNFreeProcs(count, &free_slots);
#else
  return HaveNFreeProcs(count);
#endif
}

void signal_process(const PGPROC& process, ProcSignalReason reason) {
#if PG_VERSION_NUM >= 170000
  SendProcSignal(process.pid, reason, process_number(&process));
#else
  SendProcSignal(process.pid, reason, process.backendId);
#endif
}

config_generic* find_guc(const char* name) {
#if PG_VERSION_NUM >= 160000
  return find_option(name, false, true, ERROR);
#else
  for (config_generic* guc :
       std::span<config_generic*>(get_guc_variables(), GetNumConfigOptions())) {
    if (pg_strcasecmp(guc->name, name) == 0) return guc;
  }
  return nullptr;
#endif
}

void* allocate_guc_extra(size_t size) {
#if PG_VERSION_NUM >= 160000
  return guc_malloc(LOG, size);
#else
  return malloc(size);
#endif
}

void reserve_guc_prefix(const char* prefix) {
#if PG_VERSION_NUM >= 150000
  MarkGUCPrefixReserved(prefix);
#else
  EmitWarningsOnPlaceholders(prefix);
#endif
}

bool role_may_set(Oid role, [[maybe_unused]] const char* name) {
#if PG_VERSION_NUM >= 150000
  return pg_parameter_aclcheck(name, role, ACL_SET) == ACLCHECK_OK;
#else
  return superuser_arg(role);
#endif
}

bool confers_membership([[maybe_unused]] const FormData_pg_auth_members& grant) {
#if PG_VERSION_NUM >= 160000
  return grant.inherit_option || grant.set_option;
#else
  return true;
#endif
}

std::optional<bool> hba_file_is_valid() {
#if PG_VERSION_NUM >= 150000
  List* lines = NIL;
#if PG_VERSION_NUM >= 160000
  FILE* file = open_auth_file(HbaFileName, DEBUG3, 0, nullptr);
  if (file == nullptr) return false;
  tokenize_auth_file(HbaFileName, file, &lines, DEBUG3, 0);
#else
  FILE* file = AllocateFile(HbaFileName, "r");
  if (file == nullptr) return false;
  tokenize_auth_file(HbaFileName, file, &lines, DEBUG3);
#endif
  bool valid = lines != NIL;
  for (int i = 0; valid && i < list_length(lines); ++i) {
    auto* line = static_cast<TokenizedAuthLine*>(list_nth(lines, i));
    valid = line->err_msg == nullptr && parse_hba_line(line, DEBUG3) != nullptr;
  }
#if PG_VERSION_NUM >= 160000
  free_auth_file(file, 0);
#else
  FreeFile(file);
#endif
  return valid;
#else
  return std::nullopt;
#endif
}

char* string_constant(Node* node) {
  if (!IsA(node, A_Const)) return nullptr;
  A_Const* constant = castNode(A_Const, node);
  return IsA(&constant->val, String) ? strVal(&constant->val) : nullptr;
}

Relation open_shared_storage(Oid relation) {
#if PG_VERSION_NUM >= 160000
  const Oid file = RelationMapOidToFilenumber(relation, true);
#else
  const Oid file = RelationMapOidToFilenode(relation, true);
#endif
  return CreateFakeRelcacheEntry({GLOBALTABLESPACE_OID, InvalidOid, file});
}

}  // namespace pool_manager::compat
