#include <pwd.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "pooler/gate.h"

#include "platform/compat.h"
#include "platform/guard.h"
#include "pooler/settings.h"
#include "pooler/system/sockets.h"

extern "C" {
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
#include "utils/varlena.h"
}

namespace pool_manager {
namespace {

using core::pooler::HbaLine;
using core::pooler::Link;

constexpr const char* kSavedRules = "loaded_hba";

Time time_of_saved_rules() {
  struct stat file{};
  if (stat(make_text([] { return pooler_file(kSavedRules); }), &file) != 0) return kNoTime;
  return to_time(time_t_to_timestamptz(file.st_mtim.tv_sec) + file.st_mtim.tv_nsec / 1000);
}

bool seems_loadable() {
  try {
    return core::pooler::seems_valid(core::pooler::read_hba_file(HbaFileName, false),
                                     {{}, parse_numeric_address, {}});
  } catch (const std::exception&) {
    return false;
  }
}

// The server keeps its old rules if a single line is wrong.
bool server_accepts_hba_file() {
  const std::optional<bool> verdict = compat::hba_file_is_valid();
  return verdict ? *verdict : seems_loadable();
}

// Null for a role that cannot log in with a password at this moment.
const char* valid_secret(Oid role) {
  HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(role));
  if (tuple == nullptr) return nullptr;
  bool no_secret = false;
  bool no_end = false;
  const Datum secret = SysCacheGetAttr(AUTHOID, tuple, Anum_pg_authid_rolpassword, &no_secret);
  const Datum end = SysCacheGetAttr(AUTHOID, tuple, Anum_pg_authid_rolvaliduntil, &no_end);
  const bool valid = !no_secret && (no_end || DatumGetTimestampTz(end) >= GetCurrentTimestamp()) &&
                     reinterpret_cast<Form_pg_authid>(GETSTRUCT(tuple))->rolcanlogin;
  const char* found = valid ? TextDatumGetCString(secret) : nullptr;
  ReleaseSysCache(tuple);
  return found;
}

bool matches(const char* pattern, const std::string& name) {
  return RE_compile_and_execute(cstring_to_text(pattern), const_cast<char*>(name.c_str()),
                                static_cast<int>(name.size()), REG_ADVANCED, C_COLLATION_OID, 0,
                                nullptr);
}

// PgBouncer takes a comma for a list of hosts.
void add_socket_link(std::vector<Link>& links, const char* folder) {
  if (strpbrk(folder, ",\n") != nullptr) return;
  const bool relative = folder[0] != '/' && folder[0] != '@';
  links.push_back({relative ? std::filesystem::absolute(folder).string() : folder, std::nullopt});
}

}  // namespace

std::vector<Link>& links_to_server() {
  auto& links = make_owned<std::vector<Link>>();
  List* folders = NIL;
  SplitDirectoriesString(pstrdup(server_setting("unix_socket_directories")), ',', &folders);
  const char* hosts = server_setting("listen_addresses");
  guarded([&] {
    for (int i = 0; i < list_length(folders); ++i) {
      add_socket_link(links, static_cast<const char*>(list_nth(folders, i)));
    }
    const std::vector<core::pooler::Address> addresses = reachable_addresses(hosts);
    for (const bool tls : {false, true}) {
      for (const core::pooler::Address& address : addresses) {
        if (tls && !server_has_tls()) break;
        links.push_back({core::pooler::address_text(address), address, tls});
      }
    }
    if (links.empty()) throw std::runtime_error("the server has no address that a pooler can use");
  });
  return links;
}

// Says whether the copy is of the server's latest reload.
bool Gate::restore_rules() {
  const Time saved = time_of_saved_rules();
  if (saved < to_time(PgStartTime)) return false;
  try {
    std::ifstream in(pooler_file(kSavedRules));
    lines_ = core::pooler::restore_hba_lines({std::istreambuf_iterator<char>(in), {}});
  } catch (const std::exception&) {
    return false;
  }
  return saved >= to_time(PgReloadTime);
}

void Gate::read_rules(bool at_start) {
  outdated_ = true;
  if (at_start && restore_rules()) return;
  const bool accepted = server_accepts_hba_file();
  guarded([&] {
    fault_ = "the file has an error, so the rules from before it stay in force";
    if (!accepted) return;
    try {
      lines_.clear();  // the server has new rules: if they cannot be read, no one gets in
      lines_ = core::pooler::read_hba_file(HbaFileName);
      fault_.clear();
      PoolerFolder().write(kSavedRules, save_hba_lines(lines_));
    } catch (const std::runtime_error& error) {
      fault_ = error.what();
    }
  });
}

void Gate::forget_rules() {
  unlink(make_text([] { return pooler_file(kSavedRules); }));
}

bool Gate::read_secrets(const core::pooler::Roster& roster) {
  bool changed = false;
  MemoryContext outer = CurrentMemoryContext;
  StartTransactionCommand();
  for (const auto& entry : roster.roles) {
    const char* found = valid_secret(entry.first);
    const std::string_view secret = found != nullptr ? found : "";
    if (entry.second->secret == secret) continue;
    guarded([&] { entry.second->secret = secret; });
    changed = true;
  }
  CommitTransactionCommand();
  MemoryContextSwitchTo(outer);
  return changed;
}

bool Gate::read_interfaces() {
  const auto refers_to_them = [](const HbaLine& line) {
    return line.fields.size() > 3 &&
           (line.fields[3][0].is("samehost") || line.fields[3][0].is("samenet"));
  };
  if (std::ranges::none_of(lines_, refers_to_them)) return false;
  return guarded([&] {
    const auto before = std::exchange(server_.context.interfaces, own_networks());
    return before != server_.context.interfaces;
  });
}

// Done ahead, because the server's matcher may raise an error, which the core must not meet.
void Gate::match_patterns(const core::pooler::Roster& roster) {
  const auto& candidates = make_owned([&] {
    std::array<std::set<std::string>, 3> by_field;
    for (const core::pooler::Pool& pool : roster.pools) {
      by_field[1].insert(pool.database);
      by_field[2].insert(pool.role->name);
    }
    return by_field;
  });
  pattern_matches_.clear();
  for (const HbaLine& line : lines_) {
    for (size_t field = 1; field < std::min(candidates.size(), line.fields.size()); ++field) {
      for (const core::pooler::HbaWord& word : line.fields[field]) {
        if (word.text[0] != '/') continue;
        for (const std::string& name : candidates[field]) {
          if (!matches(&word.text[1], name)) continue;
          guarded([&] { pattern_matches_.emplace(word.text.substr(1), name); });
        }
      }
    }
  }
  server_.context.regex_matches = [this](const std::string& pattern, const std::string& name) {
    return pattern_matches_.contains({pattern, name});
  };
}

void Gate::plan(const core::pooler::Roster& roster) {
  std::string fault = fault_;
  try {
    access_ = plan_access(lines_, roster.pools, server_);
  } catch (const std::exception& error) {
    access_ = plan_access({}, roster.pools, server_);
    fault = std::string(error.what()) + ", so the pooler admits no one";
  }
  if (fault.empty()) return;
  access_.problems.insert(access_.problems.begin(),
                          {lines_.empty(), "pooler_hba_file", "pg_hba.conf", fault,
                           "SELECT * FROM pg_hba_file_rules WHERE error IS NOT NULL;"});
}

bool Gate::refresh(const core::pooler::Roster& roster, bool roster_is_new) {
  // Stays set until the plan is made, so that an error on the way cannot lose a change.
  outdated_ |= roster_is_new;
  outdated_ |= read_secrets(roster);
  outdated_ |= read_interfaces();
  if (!outdated_) return false;
  if (compat::kHbaHasPatterns) match_patterns(roster);
  const std::vector<Link>& links = links_to_server();
  const passwd* user = getpwuid(geteuid());
  guarded([&] {
    server_.context.parse_address = parse_numeric_address;
    server_.links = links;
    server_.listens_on_tcp = links.back().address.has_value();
    server_.system_user = user != nullptr ? user->pw_name : "";
    plan(roster);
  });
  outdated_ = false;
  return true;
}

}  // namespace pool_manager
