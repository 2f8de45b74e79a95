// Tells the worker when a statement needs a database to itself, so that a pool's idle connections
// are not in its way. Anyone may ask: the worker closes them only while the pool has no clients.

#include "platform/utility_hook.h"
#include "pooler/shared.h"

extern "C" {
#include "commands/defrem.h"
}

namespace pool_manager {
namespace {

constexpr std::chrono::seconds kServerPatience(5);  // how long such a statement waits for others

const DefElem* find_option(const List* options, std::string_view name) {
  for (int i = 0; i < list_length(options); ++i) {
    const auto* option = static_cast<const DefElem*>(list_nth(options, i));
    if (name == option->defname && option->arg != nullptr) return option;
  }
  return nullptr;
}

const char* database_needed_alone(Node* statement) {
  if (IsA(statement, DropdbStmt)) return castNode(DropdbStmt, statement)->dbname;
  if (IsA(statement, RenameStmt)) {
    const auto* rename = castNode(RenameStmt, statement);
    return rename->renameType == OBJECT_DATABASE ? rename->subname : nullptr;
  }
  if (IsA(statement, AlterDatabaseStmt)) {
    const auto* alter = castNode(AlterDatabaseStmt, statement);
    return find_option(alter->options, "tablespace") != nullptr ? alter->dbname : nullptr;
  }
  if (IsA(statement, CreatedbStmt)) {
    const DefElem* source = find_option(castNode(CreatedbStmt, statement)->options, "template");
    return source != nullptr ? defGetString(const_cast<DefElem*>(source)) : "template1";
  }
  return nullptr;
}

void request_release(const char* database) {
  const Release request{database, current_time() + kServerPatience};
  with_lock(pooler_lock, LW_EXCLUSIVE, [&] {
    if (shared_pooler->worker == nullptr) return;
    auto& releases = shared_pooler->releases;
    *std::ranges::min_element(
        releases, [](const Release& a, const Release& b) { return a.until < b.until; }) = request;
    SetLatch(shared_pooler->worker);
  });
}

}  // namespace

void install_database_release() {
  before_utility.add([](Node* statement) {
    if (const char* database = database_needed_alone(statement)) request_release(database);
  });
}

}  // namespace pool_manager
