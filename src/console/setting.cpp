// pool_manager.pgbouncer_consoles. The value that PostgreSQL keeps and shows has its passwords
// masked; the real one lives in the setting's `extra`, which no view reads.
#include "console/setting.h"

extern "C" {
#include "lib/stringinfo.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
}

#include "console/conninfo.h"
#include "console/console.h"
#include "core/console/console_list.h"
#include "platform/compat.h"
#include "sessions/registry.h"

namespace pool_manager {
namespace {

constexpr const char* kName = "pool_manager.pgbouncer_consoles";
constexpr std::string_view kShortName = "pgbouncer_consoles";
constexpr size_t kMaxConsoles = 32;

char* shown_value = nullptr;
const char* real_value = "";
emit_log_hook_type next_log_hook = nullptr;

// Why this console cannot be used, or nullptr.
const char* objection(const Conninfo* conninfo, std::span<Console> earlier) {
  if (conninfo == nullptr) return "is not a valid connection string";
  if (earlier.size() == kMaxConsoles) return psprintf("is past the limit of %zu", kMaxConsoles);
  if (conninfo->get("service") != nullptr) return "names a service instead of a host";
  const char* label = conninfo->label();
  if (strchr(label, ',') != nullptr) return "names more than one host";
  char* end = nullptr;
  const long port = strtol(conninfo->port(), &end, 10);
  if (*end != '\0' || port < 1 || port > PG_UINT16_MAX) return "has an invalid port";
  for (const Console& other : earlier) {
    if (strcmp(other.name, label) == 0) return "repeats an earlier host and port";
  }
  return nullptr;
}

struct ConsoleList {
  std::span<Console> consoles;  // up to the first that has a problem
  const char* problem;
};

ConsoleList parse_list(std::string_view list) {
  Console* consoles = allocate<Console>(kMaxConsoles).data();
  for (size_t count = 0;; count++) {
    const std::string_view entry = core::take_conninfo(list);
    if (entry.empty()) return {{consoles, count}, nullptr};
    const char* text = pnstrdup(entry.data(), entry.size());
    const Conninfo* conninfo = parse_conninfo(text);
    if (const char* problem = objection(conninfo, {consoles, count})) {
      return {{consoles, count}, problem};
    }
    consoles[count] = {conninfo->label(), text};
  }
}

const char* masked(std::span<Console> consoles) {
  StringInfoData text;
  initStringInfo(&text);
  for (const Console& console : consoles) {
    const Conninfo* conninfo = parse_conninfo(console.conninfo);
    if (conninfo != nullptr)
      appendStringInfo(&text, "%s%s", text.len > 0 ? "; " : "", conninfo->masked());
  }
  return text.data;
}

char* copy_for_guc(const char* text) {
  const size_t size = strlen(text) + 1;
  void* copy = compat::allocate_guc_extra(size);
  return static_cast<char*>(copy != nullptr ? memcpy(copy, text, size) : nullptr);
}

bool check_consoles(char** value, void** extra, GucSource /*source*/) {
  const ConsoleList list = parse_list(*value);
  if (list.problem != nullptr) {
    GUC_check_errmsg("invalid value for parameter \"%s\"", kName);  // the default quotes the value
    GUC_check_errdetail("Console %zu %s.", list.consoles.size() + 1, list.problem);
    GUC_check_errhint(
        "Separate consoles with semicolons, as in "
        "'host=a port=6432 user=stats; host=b port=6432 user=stats'.");
    return false;
  }
  char* shown = copy_for_guc(masked(list.consoles));
  if (shown == nullptr) return false;
  *extra = *value;
  *value = shown;
  return true;
}

void assign_consoles(const char* /*shown*/, void* extra) {
  real_value = static_cast<const char*>(extra);
}

// The place in `text` just after the setting's name, if a password may follow it.
char* secret_part(const char* text) {
  char* name = text != nullptr ? strcasestr(const_cast<char*>(text), kShortName.data()) : nullptr;
  if (name == nullptr) return nullptr;
  const bool has_secret = strcasestr(name, "password") != nullptr || strchr(name, '@') != nullptr;
  return has_secret ? name + kShortName.size() : nullptr;
}

// PostgreSQL logs a changed setting as it stands in the file, and ALTER SYSTEM as it was typed.
// An ordinary role's statements are never masked: it could hide anything from the log that way.
void mask_passwords(ErrorData* entry) {
  if (secret_part(debug_query_string) != nullptr) entry->hide_stmt = true;
  for (char** text : {&entry->message, &entry->context, &entry->internalquery}) {
    if (char* secret = secret_part(*text)) {
      *text = psprintf("%.*s%s [value hidden]", static_cast<int>(secret - *text), *text,
                       *secret == '"' ? "\"" : "");
    }
  }
}

void keep_passwords_out_of_log(ErrorData* entry) {
  if (debug_query_string == nullptr || me.policy.superuser) mask_passwords(entry);
  if (next_log_hook != nullptr) next_log_hook(entry);
}

}  // namespace

std::span<Console> configured_consoles() {
  return real_value[0] == '\0' ? std::span<Console>() : parse_list(real_value).consoles;
}

void install_console() {
  DefineCustomStringVariable(kName, "Admin consoles of PgBouncers that run elsewhere.",
                             "Connection strings, separated by semicolons.", &shown_value, "",
                             PGC_SIGHUP, GUC_SUPERUSER_ONLY, check_consoles, assign_consoles,
                             nullptr);
  next_log_hook = emit_log_hook;
  emit_log_hook = keep_passwords_out_of_log;
}

}  // namespace pool_manager
