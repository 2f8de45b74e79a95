// pgbouncer_ini(): a configuration for a PgBouncer that someone else runs.

#include "core/pooler/ini.h"
#include "core/pooler/planner.h"
#include "platform/guard.h"
#include "platform/sql_function.h"
#include "policy/load.h"
#include "pooler/gate.h"
#include "pooler/rights.h"
#include "pooler/settings.h"
#include "sizing/sizing.h"

extern "C" {
#include "postmaster/postmaster.h"
#include "utils/builtins.h"
}

namespace pool_manager {
namespace {

using core::pooler::IniSpec;
using core::pooler::Pool;

// Roles with pool_mode, and other ordinary roles whose work has been measured.
const core::pooler::Roster& sized_roster(int start) {
  const core::Catalog& catalog = load_catalog();
  const PoolSizes& sizes = pool_sizes(catalog, kWeek);
  const auto& measured = make_owned([&] {
    std::set<core::Scope> scopes;
    for (const core::PoolInput& pool : sizes.pools) {
      if (!catalog.is_superuser(pool.id.role)) scopes.insert(pool.id);
    }
    return scopes;
  });
  core::pooler::Roster& roster = load_roster(catalog, measured);
  for (Pool& pool : roster.pools) {
    const core::Sizing* sizing = sizes.find({pool.database_oid, pool.role->oid});
    pool.in_use = sizing != nullptr;
    if (pool.fixed) continue;
    pool.wanted = pool.in_use ? sizing->wanted : start;
    if (pool.mode == core::PoolMode::Session) {
      pool.wanted = std::max(pool.wanted, core::pooler::Planner::kUnmeasuredSize);
    }
  }
  guarded([&] { fit_pools(roster.pools, roster.limits, 1); });
  return roster;
}

const char* line_argument(FunctionCallInfo fcinfo, int index, const char* name) {
  require_argument(fcinfo, index, name);
  const char* value = text_to_cstring(PG_GETARG_TEXT_PP(index));
  if (*value == '\0' || strpbrk(value, "\n\r") != nullptr) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s must be one line of text", name));
  }
  return value;
}

int port_argument(FunctionCallInfo fcinfo, int index) {
  require_argument(fcinfo, index, "listen_port");
  const int port = PG_GETARG_INT32(index);
  if (port < 1 || port > 65535) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("listen_port must be between 1 and 65535"));
  }
  return port;
}

core::pooler::Version version_argument(FunctionCallInfo fcinfo, int index) {
  const char* text = line_argument(fcinfo, index, "version");
  const auto version = core::pooler::Version::parse(text + strspn(text, " "));
  if (!version || !version->is_supported()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("\"%s\" is not a supported PgBouncer version", text),
            errhint("Give 1.18 or later, such as '1.24'."));
  }
  return *version;
}

// TCP if there is a choice: a pooler under another system user gets nowhere with peer rules.
const char* default_host() {
  const auto& links = links_to_server();
  const auto tcp = std::ranges::find_if(
      links, [](const core::pooler::Link& link) { return link.address.has_value(); });
  return (tcp != links.end() ? *tcp : links.front()).host.c_str();
}

}  // namespace
}  // namespace pool_manager

using namespace pool_manager;  // NOLINT(google-build-using-namespace)

SQL_FUNCTION(pgbouncer_ini) {
  const int port = port_argument(fcinfo, 0);
  const char* auth_file = line_argument(fcinfo, 1, "auth_file");
  const core::pooler::Version version = version_argument(fcinfo, 2);
  const char* addresses = line_argument(fcinfo, 3, "listen_addr");
  const char* host = PG_ARGISNULL(4) ? default_host() : line_argument(fcinfo, 4, "host");
  const int start = starting_pool_size();
  const core::pooler::Roster& roster = sized_roster(start);
  const std::string& tracked = read_pooler_config("").tracked;

  PG_RETURN_TEXT_P(cstring_to_text(make_text([&] {
    IniSpec spec{version, core::pooler::merged(default_options(version), roster.options),
                 host,    PostPortNumber,
                 "",      {},
                 true};
    spec.declares_carrying = version.tracks_parameters();
    if (spec.declares_carrying) spec.options["track_extra_parameters"] = tracked;
    spec.options.insert({{"auth_file", auth_file},
                         {"auth_type", "scram-sha-256"},
                         {"default_pool_size", std::to_string(start)},
                         {"listen_addr", addresses},
                         {"listen_port", std::to_string(port)},
                         {"pool_mode", "transaction"},
                         {"unix_socket_dir", ""}});
    return ";; For PgBouncer " + version.text() +
           " or later, sized by pool_manager. It does not apply pg_hba.conf.\n"
           ";; See pool_manager.pooling_readiness before pooling a role by transaction.\n\n" +
           render_ini(roster.pools, spec);
  })));
}
