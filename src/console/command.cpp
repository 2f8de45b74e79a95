// pgbouncer_command(command, database, pooler, timeout)
#include "platform/postgres.h"

extern "C" {
#include "lib/stringinfo.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/guc.h"
}

#include "console/setting.h"
#include "core/console/command.h"
#include "platform/guard.h"
#include "platform/rows.h"
#include "platform/sql_function.h"
#include "pooler/managed.h"

namespace pool_manager {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::seconds kUndoTimeout{2};
constexpr std::chrono::hours kLongestTimeout{24};

const char* optional_text(FunctionCallInfo fcinfo, int index) {
  return PG_ARGISNULL(index) ? nullptr : text_to_cstring(PG_GETARG_TEXT_PP(index));
}

milliseconds timeout_argument(FunctionCallInfo fcinfo, int index) {
  require_argument(fcinfo, index, "timeout");
  const std::chrono::duration<double> timeout(DatumGetFloat8(
      DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), PG_GETARG_DATUM(index))));
  if (timeout.count() <= 0 || timeout > kLongestTimeout) {
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("timeout must be above zero and at most one day")));
  }
  return std::chrono::ceil<milliseconds>(timeout);
}

const core::ConsoleCommand& parse_command(const char* text, const char* database) {
  const auto& command = make_owned([&] {
    return core::parse_console_command(
        text, database != nullptr ? std::optional<std::string_view>(database) : std::nullopt);
  });
  if (!command.error.empty()) {
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", command.error.c_str()),
                    errhint("The commands are PAUSE [db], RESUME [db], RELOAD, RECONNECT [db], "
                            "KILL db, WAIT_CLOSE [db] and SET name = value.")));
  }
  return command;
}

const char* names_of(std::span<Console> consoles) {
  StringInfoData names;
  initStringInfo(&names);
  for (const Console& console : consoles) {
    appendStringInfo(&names, "%s\"%s\"", names.len > 0 ? ", " : "", console.name);
  }
  return names.len > 0 ? names.data : "none";
}

// The processes of the managed pooler are always addressed together.
std::span<Console> choose(const char* name, std::span<Console> managed, std::span<Console> others) {
  if (!managed.empty() && (name == nullptr || pg_strcasecmp(name, "managed") == 0)) return managed;
  // While the managed pooler is down, a command meant for it must not go to another.
  const bool only_one = others.size() == 1 &&
                        strcmp(GetConfigOption("pool_manager.pooler_port", false, false), "0") == 0;
  for (Console& console : others) {
    if (name != nullptr ? pg_strcasecmp(name, console.name) == 0 : only_one) return {&console, 1};
  }
  if (managed.empty() && others.empty()) {
    ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("there is no pooler to send the command to"),
                    errhint("Set pool_manager.pooler_port or pool_manager.pgbouncer_consoles.")));
  }
  ereport(ERROR,
          (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
           name != nullptr ? errmsg("there is no pooler \"%s\"", name)
                           : errmsg("there are several poolers, and none was named"),
           errhint("Pass pooler => NAME. The managed pooler is \"managed\"; the others are: %s.",
                   names_of(others))));
  pg_unreachable();
}

struct Undo {
  std::span<Console> consoles;
  const char* command;
};

// PgBouncer stays paused when the client that waits for PAUSE leaves. That would be an outage.
void undo(int /*exit_code*/, Datum argument) {
  const auto* pending = reinterpret_cast<const Undo*>(DatumGetPointer(argument));
  if (pending->command[0] == '\0' || pending->consoles.empty()) return;
  HOLD_INTERRUPTS();
  with_scratch_memory([&] { ask_consoles(pending->consoles, {pending->command}, kUndoTimeout); });
  RESUME_INTERRUPTS();
}

std::span<Console> those_that_obeyed(std::span<Console> consoles, const ConsoleReply* replies) {
  const std::span<Console> obeyed = allocate<Console>(consoles.size());
  size_t count = 0;
  for (size_t i = 0; i < consoles.size(); i++) {
    if (replies[i].error == nullptr || replies[i].overdue) obeyed[count++] = consoles[i];
  }
  return obeyed.first(count);
}

void run(std::span<Console> consoles, const core::ConsoleCommand& command, milliseconds timeout) {
  Undo pending{consoles, command.undo.c_str()};
  PG_ENSURE_ERROR_CLEANUP(undo, PointerGetDatum(&pending));
  const ConsoleReply* replies = ask_consoles(consoles, {command.text.c_str()}, timeout);
  for (size_t i = 0; i < consoles.size(); i++) {
    if (replies[i].error == nullptr) continue;
    if (!replies[i].overdue) {
      // A pooler that refuses PAUSE may be paused already, by someone who wants it so.
      pending.consoles = those_that_obeyed(consoles, replies);
      ereport(ERROR, (errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
                      errmsg("pooler \"%s\" did not run %s: %s", consoles[i].name,
                             command.text.c_str(), replies[i].error)));
    }
    ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED),
                    errmsg("pooler \"%s\" did not finish %s: %s", consoles[i].name,
                           command.text.c_str(), replies[i].error),
                    command.undo.empty() ? 0 : errdetail("It is told to %s.", pending.command),
                    errhint("Open transactions may be in the way. Pass a longer timeout.")));
  }
  PG_END_ENSURE_ERROR_CLEANUP(undo, PointerGetDatum(&pending));
}

}  // namespace

SQL_FUNCTION(pgbouncer_command) {
  require_argument(fcinfo, 0, "command");
  const auto& command = parse_command(optional_text(fcinfo, 0), optional_text(fcinfo, 1));
  const milliseconds timeout = timeout_argument(fcinfo, 3);
  const std::span<Console> managed = managed_consoles();
  const std::span<Console> chosen =
      choose(optional_text(fcinfo, 2), managed, configured_consoles());
  if (command.changes_setting && chosen.data() == managed.data()) {
    ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot SET on the managed pooler, whose configuration is generated"),
                    errhint("Add the setting to pool_manager.pooler_settings.")));
  }

  Rows rows(fcinfo);
  run(chosen, command, timeout);
  for (const Console& console : chosen) rows.add(console.name, command.text.c_str());
  return Rows::done();
}

}  // namespace pool_manager
