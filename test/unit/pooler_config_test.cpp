#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/pooler/backoff.h"
#include "core/pooler/ini.h"
#include "core/pooler/renewal.h"

namespace pool_manager::core::pooler {
namespace {

using std::chrono::milliseconds;
using testing::HasSubstr;
using testing::Not;

TEST(PoolerOptions, AreReadAsPeopleTypeThem) {
  const Options expected = {{"server_lifetime", "60"}, {"ignore_startup_parameters", "a, b"}};
  for (const char* text : {"server_lifetime=60 ignore_startup_parameters=a, b",
                           " Server_Lifetime = 60; ignore_startup_parameters = a, b ;",
                           "server_lifetime='60', ignore_startup_parameters = \"a, b\"",
                           "server_lifetime = 60\r\nignore_startup_parameters = a, b\n"}) {
    EXPECT_EQ(parse_extra_options(text), expected) << text;
  }
  EXPECT_EQ(parse_extra_options("q = 'SET a = ''b''; SELECT 1'").at("q"), "SET a = 'b'; SELECT 1");
  EXPECT_EQ(parse_extra_options("q=;r=1").at("q"), "");
  EXPECT_TRUE(parse_extra_options("").empty());
}

TEST(PoolerOptions, CannotReachWhatTheExtensionOwns) {
  for (const char* text : {"auth_type=trust", "a=1 AUTH_FILE=x", "a=1\n[databases]\nx=y", "a",
                           "a='1\nauth_type=any'", "%include x", "verbose=1", "admin_users=app"}) {
    EXPECT_THROW(parse_extra_options(text), std::invalid_argument) << text;
  }
}

TEST(PoolerOptions, ListsAreAddedTo) {
  const Options options = merged(default_options({1, 24}),
                                 {{"ignore_startup_parameters", "x"}, {"server_lifetime", "1"}});
  EXPECT_EQ(options.at("ignore_startup_parameters"), "extra_float_digits,x");
  EXPECT_EQ(options.at("server_lifetime"), "1");
  EXPECT_EQ(options.count("max_prepared_statements"), 1);
  EXPECT_EQ(default_options({1, 20}).count("max_prepared_statements"), 0);
}

TEST(PoolerOptions, VersionsAreParsed) {
  EXPECT_EQ(Version::parse("PgBouncer 1.24.1\nlibevent").value_or(Version{0, 0}).text(), "1.24");
  EXPECT_TRUE(Version::parse("2.0").value_or(Version{}).has_peers());
  for (const char* text : {"", "1", "1.", "one.two"}) EXPECT_FALSE(Version::parse(text)) << text;
}

class PoolerIni : public testing::Test {
 protected:
  static Pool pool(const char* database, const Role& role, int size, int reserve = 0) {
    return {1, database, &role, PoolMode::Transaction, false, true, size, size, reserve};
  }

  Role app_{10, "app", "", {}};
  Role jobs_{11, "jobs", "", {}};
  Role odd_{12, "a@b = c", "", {}};
  IniSpec spec_{{1, 18}, {{"listen_port", "6432"}}, "/it's", 5432, "", {}};
};

TEST_F(PoolerIni, CapsEachRoleAtItsPools) {
  const std::vector pools = {pool("shop", app_, 10, 2), pool("shop", jobs_, 3),
                             pool("b", jobs_, 4)};
  EXPECT_EQ(render_ini(pools, spec_),
            "[databases]\n"
            "b = host='/it''s' port=5432 pool_size=4 reserve_pool=0\n"
            "shop = host='/it''s' port=5432 pool_size=10 reserve_pool=2\n"
            "\n[users]\n"
            "app = max_user_connections=12 pool_mode=transaction\n"
            "jobs = max_user_connections=7 pool_mode=transaction\n"
            "\n[pgbouncer]\n"
            "listen_port = 6432\n");
  spec_.version = {1, 24};
  const std::string newer = render_ini(pools, spec_);
  EXPECT_THAT(newer, HasSubstr("app = max_user_connections=12 pool_mode=transaction pool_size=10"));
  EXPECT_THAT(newer, HasSubstr("shop = host='/it''s' port=5432 pool_size=3 "));
}

TEST_F(PoolerIni, ProcessesShareEachPool) {
  spec_.peer_folders = {"/a", "/b"};
  const std::vector pools = {pool("shop", app_, 5)};
  EXPECT_THAT(render_ini(pools, spec_, 0), HasSubstr("max_user_connections=3"));
  EXPECT_THAT(render_ini(pools, spec_, 1), HasSubstr("max_user_connections=2"));
  EXPECT_THAT(render_ini(pools, spec_, 1), HasSubstr("2 = host='/b' port=6432\n"));
  EXPECT_THAT(render_ini(pools, spec_, 1), HasSubstr("peer_id = 2\nso_reuseport = 1\n"));
}

TEST_F(PoolerIni, KnowsWhichConnectionsAReloadReplaces) {
  spec_.options["server_tls_sslmode"] = "disable";
  const auto after = [this](const auto& change) {
    const IniSpec before = spec_;
    change();
    Renewal renewal;
    renewal.add(before, spec_);
    return std::vector{renewal.covers("shop"), renewal.covers("a b"), renewal.covers("c d")};
  };
  const std::vector none(3, false);
  const std::vector all(3, true);
  EXPECT_EQ(after([&] { spec_.epochs["shop"] = 1; }), std::vector({true, false, false}));
  EXPECT_EQ(after([&] { spec_.epochs["a b"] = 2; }), std::vector({false, true, true}));
  EXPECT_EQ(after([&] { spec_.epochs.erase("a b"); }), std::vector({false, true, true}));
  EXPECT_EQ(after([&] { spec_.options["server_lifetime"] = "9"; }), none);
  EXPECT_EQ(after([&] { spec_.host = "::1"; }), all);
  EXPECT_EQ(after([&] { spec_.options["server_tls_sslmode"] = "require"; }), all);
  EXPECT_EQ(after([&] { spec_.version = {1, 23}; }), all);
  EXPECT_EQ(after([&] { spec_.version = {1, 24}; }), none);
}

TEST_F(PoolerIni, NamesThatTheFileCannotHoldNeverAppearInIt) {
  const std::string text = render_ini({pool("x = host=evil", odd_, 7)}, spec_);
  EXPECT_THAT(text, Not(HasSubstr("evil")));
  EXPECT_THAT(text, Not(HasSubstr("a@b")));
  EXPECT_THAT(text, HasSubstr("* = host='/it''s' port=5432\n"));
  EXPECT_THAT(text, HasSubstr("default_pool_size = 7\n"));
  EXPECT_THAT(text, HasSubstr("\npool_mode = transaction\n"));
  EXPECT_THAT(text, HasSubstr("max_user_connections = 7\n"));
  EXPECT_FALSE(is_expressible(pool("a\nb", app_, 1)));
  EXPECT_FALSE(is_expressible(pool("pgbouncer", app_, 1)));
  spec_.options["auth_file"] = "a\nauth_type = any";
  EXPECT_THROW(render_ini({}, spec_), std::invalid_argument);
}

TEST_F(PoolerIni, ModesThatCollideSettleOnTheMorePermissive) {
  std::vector pools = {pool("a", app_, 1), pool("b", app_, 1), pool("b", jobs_, 1)};
  pools[1].mode = PoolMode::Session;
  EXPECT_TRUE(settle_modes(pools).empty());
  EXPECT_THAT(render_ini(pools, spec_), HasSubstr("pool_mode=session\n\n[users]\n"
                                                  "app = max_user_connections=2\n"));
  pools.push_back(pool("b", odd_, 1));
  EXPECT_EQ(settle_modes(pools).size(), 1);
  EXPECT_EQ(pools[3].mode, PoolMode::Session);
  EXPECT_EQ(pools[2].mode, PoolMode::Transaction);
}

TEST(PoolerBackoff, DoublesToALimitAndForgetsAfterAHealthyRun) {
  Backoff backoff;
  Clock::time_point now(std::chrono::hours(1));
  const auto delay_after = [&](Clock::duration run) {
    backoff.attempted(now);
    backoff.failed(now += run);
    const Clock::time_point failed = now;
    while (!backoff.is_due(now)) now += milliseconds(50);
    return std::chrono::duration_cast<milliseconds>(now - failed).count();
  };
  for (const int delay : {0, 250, 500, 1000, 2000, 4000, 8000, 10000, 10000}) {
    EXPECT_EQ(delay_after(milliseconds(10)), delay);
  }
  EXPECT_EQ(delay_after(Backoff::kHealthyRun), 0);
}

}  // namespace
}  // namespace pool_manager::core::pooler
