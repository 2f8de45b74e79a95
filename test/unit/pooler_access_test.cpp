#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <regex>

#include "core/pooler/access.h"

namespace pool_manager::core::pooler {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const char* const kScram = "SCRAM-SHA-256$4096:c2FsdA==$c3RvcmVk:c2VydmVy";

std::optional<Address> parse_address(const std::string& text) {
  for (const auto& [family, size] : {std::pair(AF_INET, 4), std::pair(AF_INET6, 16)}) {
    Address address(size);
    if (inet_pton(family, text.c_str(), address.data()) == 1) return address;
  }
  return std::nullopt;
}

Address ip(const std::string& text) { return parse_address(text).value_or(Address()); }

class PoolerAccess : public testing::Test {
 protected:
  PoolerAccess() {
    std::string name = testing::TempDir() + "hba_XXXXXX";
    folder_ = mkdtemp(name.data());
    server_.context.parse_address = parse_address;
    server_.context.interfaces = {Network::with_prefix(ip("10.1.2.3"), 24)};
    server_.links = {{"/run", std::nullopt},
                     {"127.0.0.1", ip("127.0.0.1")},
                     {"127.0.0.1", ip("127.0.0.1"), true}};
  }
  ~PoolerAccess() override { std::filesystem::remove_all(folder_); }

  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name) << text;
  }
  std::vector<HbaLine> lines_of(const std::string& text) {
    write("pg_hba.conf", text);
    return read_hba_file(folder_ / "pg_hba.conf");
  }
  void plan(const std::string& hba) {
    access_ = plan_access(lines_of(hba), pools_, server_);
    translated_ = parse_hba_rules(lines_of(access_.hba), server_.context);
  }

  // The first rule that matches, as both the server and PgBouncer choose it.
  const HbaRule* match(const std::vector<HbaRule>& rules, const Pool& pool, const std::string& from,
                       bool tls, bool host_name_matches = false) {
    for (const HbaRule& rule : rules) {
      if (rule.type == "local" || rule.type == (tls ? "hostnossl" : "hostssl")) continue;
      if (!rule.applies_to(pool, server_.context)) continue;
      if (!rule.host_name.empty() && host_name_matches) return &rule;
      for (const Network& network : rule.networks) {
        if (network.contains(ip(from))) return &rule;
      }
    }
    return nullptr;
  }
  std::string method(const std::string& from, size_t pool = 0, bool tls = false) {
    return match(translated_, pools_.at(pool), from, tls)->method;
  }
  std::vector<std::string> codes() {
    std::vector<std::string> result;
    result.reserve(access_.problems.size());
    for (const Problem& problem : access_.problems) result.push_back(problem.code);
    return result;
  }

  std::filesystem::path folder_;
  Role app_{10, "app", kScram, {"app", "web", "shop"}};
  Role all_{11, "all", kScram, {"all"}};
  std::vector<Pool> pools_{{1, "shop", &app_}, {1, "shop", &all_}, {2, "app", &app_}};
  Server server_;
  Access access_;
  std::vector<HbaRule> translated_;
};

TEST_F(PoolerAccess, WordsAreSplitAsByTheServer) {
  const auto lines = lines_of("# note\n\nhost a, \"b \"\"#c\",d\\\n \"\" x\"y z\" # rest\r\n");
  ASSERT_EQ(lines.size(), 1);
  EXPECT_EQ(lines[0].source, "line 3 of pg_hba.conf");
  EXPECT_EQ(save_hba_lines(lines),
            R"("line 3 of pg_hba.conf" 4 1 0 "host" 3 0 "a" 1 "b \"#c" 0 "d" 1 1 "" 1 0 "xy z")"
            "\n");
  EXPECT_EQ(save_hba_lines(restore_hba_lines(save_hba_lines(lines))), save_hba_lines(lines));
  EXPECT_THROW(restore_hba_lines("\"line 1\" 2 1 0 \"host\""), std::runtime_error);
}

TEST_F(PoolerAccess, FollowsIncludedFilesInOrder) {
  write("lists/roles", "other\n@more # a comment\n");
  write("lists/more", "app");
  write("d/2.conf", "host all all all trust");
  write("d/1.conf", "host all @../lists/roles all reject");
  write("d/0.conf.old", "host all all all md5");
  plan("include_if_exists absent\ninclude_dir d");
  EXPECT_EQ(method("1.1.1.1", 0), "reject");
  EXPECT_EQ(method("1.1.1.1", 1), "trust");
  write("pg_hba.conf", "include_dir d");
  EXPECT_THROW(seems_valid(read_hba_file(folder_ / "pg_hba.conf", false), server_.context),
               std::runtime_error);
  EXPECT_THROW(lines_of("include absent"), std::runtime_error);
  EXPECT_THROW(lines_of("include pg_hba.conf"), std::runtime_error);
}

TEST_F(PoolerAccess, AMalformedRuleIsNeverSkipped) {
  for (const char* text : {"host all all", "hots all all all reject", "host all all 1.1.1.1 reject",
                           "host all all name/8 reject", "host all all 1.1.1.1/x reject",
                           "host all all 1.1.1.1/33 reject"}) {
    EXPECT_ANY_THROW(plan(text)) << text;
  }
}

TEST_F(PoolerAccess, KnowsTheMistakesForWhichTheServerKeepsItsOldRules) {
  for (const char* text :
       {"", "host all all all Trust", "host all all all peer", "host all all all cert",
        "host all all all md5 map=x", "host all all all ldap x"}) {
    EXPECT_FALSE(seems_valid(lines_of(text), server_.context)) << text;
  }
  EXPECT_TRUE(seems_valid(
      lines_of("local all all peer map=x\nhostssl all all all md5 clientcert=verify-ca"),
      server_.context));
}

TEST_F(PoolerAccess, GroupsAndKeywordsAreSpelledOut) {
  plan(
      "host sameuser all all reject\nhost replication all all trust\nhost all \"all\" all md5\n"
      "host samerole +web all scram-sha-256");
  EXPECT_EQ(method("::1", 0), "scram-sha-256");
  EXPECT_EQ(method("::1", 1), "md5");
  EXPECT_EQ(method("::1", 2), "reject");
}

TEST_F(PoolerAccess, ASlashStartsAPatternOnlyWhereTheServerHasThem) {
  const char* const hba = "host all /^ap all reject\nhost all all all trust";
  plan(hba);
  EXPECT_EQ(method("1.1.1.1"), "trust");
  server_.context.regex_matches = [](const std::string& pattern, const std::string& name) {
    return std::regex_search(name, std::regex(pattern));
  };
  plan(hba);
  EXPECT_EQ(method("1.1.1.1", 0), "reject");
  EXPECT_EQ(method("1.1.1.1", 1), "trust");
}

TEST_F(PoolerAccess, AddressesLoseTheBitsThatPgBouncerWouldTripOver) {
  plan("host all all 9.9.9.9/8 reject\nhost all all samehost trust\nhost all all samenet md5");
  EXPECT_THAT(access_.hba, HasSubstr(" 9.0.0.0 255.0.0.0 reject"));
  EXPECT_EQ(method("10.1.2.3"), "trust");
  EXPECT_EQ(method("10.1.2.4"), "md5");
  EXPECT_EQ(method("10.1.3.4"), "reject");
}

TEST_F(PoolerAccess, WhatPgBouncerCannotCheckIsRefused) {
  for (const std::string how : {"ldap ldapbindpasswd=x", "cert", "ident", "md5 clientcert=x"}) {
    plan("host all app 10.0.0.0/8 " + how + "\nhost all all all trust");
    EXPECT_EQ(method("10.0.0.1"), "reject");
    EXPECT_EQ(method("11.0.0.1"), "trust");
    ASSERT_THAT(codes(), ElementsAre("pooler_hba_rule"));
    EXPECT_THAT(access_.problems[0].detail, testing::Not(HasSubstr("=x")));
  }
  plan("host all stranger all ldap\nlocal all all peer\nhost all all all md5");
  EXPECT_THAT(codes(), IsEmpty());
}

TEST_F(PoolerAccess, AHostNameRaisesWhatLaterRulesDemand) {
  plan("local all all trust\nhost all app .example.com md5\nhost all all all trust");
  EXPECT_EQ(method("1.1.1.1", 0), "md5");
  EXPECT_EQ(method("1.1.1.1", 1), "trust");
  EXPECT_THAT(codes(), ElementsAre("pooler_hba_rule"));
}

TEST_F(PoolerAccess, TrustThatTheServerNeverOffersAdmitsNoOne) {
  server_.listens_on_tcp = false;
  plan("local all all trust\nhost all all 127.0.0.1/32 trust");
  EXPECT_EQ(method("127.0.0.1"), "md5");
}

TEST_F(PoolerAccess, ARoleWithoutAPasswordGetsASecretThatNothingMatches) {
  all_ = {11, "a\"b", "", {}};
  plan("host all all all md5\nhost all all 127.0.0.1/32 trust");
  EXPECT_THAT(access_.users, HasSubstr("\"a\"\"b\" \"SCRAM-SHA-256$"));
  EXPECT_THAT(codes(), ElementsAre("pooler_role_locked_out"));
}

TEST_F(PoolerAccess, TheLinkIsTheFirstThatWorks) {
  plan("local all all trust\nhost all all all md5");
  EXPECT_EQ(access_.link.host, "/run");
  plan("local all all peer\nhost all all all md5");
  EXPECT_EQ(access_.link.host, "127.0.0.1");
  EXPECT_FALSE(access_.link.tls);
  plan("local all all md5\nhost all all all trust");
  EXPECT_EQ(access_.link.host, "127.0.0.1");
  plan("hostssl all all all md5");
  EXPECT_TRUE(access_.link.tls);
  EXPECT_THAT(codes(), IsEmpty());
  plan("host app all 10.0.0.0/8 md5");
  EXPECT_THAT(codes(), testing::Contains("pooler_cannot_log_in"));
}

TEST_F(PoolerAccess, NoRandomFileIsEverLooserThroughThePooler) {
  const std::map<std::string, int> strictness = {
      {"trust", 0}, {"password", 1}, {"md5", 1}, {"scram-sha-256", 2}, {"reject", 3}, {"ldap", 3}};
  std::mt19937 random(6432);
  const auto pick = [&](std::vector<std::string> words) { return words[random() % words.size()]; };
  const Role stranger{12, "stranger", kScram, {"stranger", "web"}};
  int admitted = 0;
  for (int round = 0; round < 150; ++round) {
    std::string hba;
    for (int i = 0; i < 6; ++i) {
      hba +=
          joined({pick({"host", "host", "hostssl", "hostnossl", "hostgssenc", "hostnogssenc"}),
                  pick({"all", "all", "shop", "sameuser", "samerole", "app,x", "replication"}),
                  pick({"all", "all", "\"all\"", "+web", "app", "\"+web\""}),
                  pick({"all", "10.1.2.9/8", "10.1.0.0 255.255.0.0", "samenet", "::1/128", "a.b"}),
                  pick({"trust", "password", "md5", "scram-sha-256", "reject", "ldap"}), "\n"},
                 " ");
    }
    plan(hba);
    const auto original = parse_hba_rules(lines_of(hba), server_.context);
    const bool exact = !hba.contains("a.b");
    for (int i = 0; i < 40; ++i) {
      const Pool& pool = pools_[random() % pools_.size()];
      const std::string from = pick({"10.1.2.7", "10.1.9.9", "10.9.9.9", "8.8.8.8", "::1"});
      const bool tls = random() % 2 == 0;
      const HbaRule* rule = match(original, pool, from, tls, random() % 2 == 0);
      const int server = strictness.at(rule != nullptr ? rule->method : "reject");
      const int pooler = strictness.at(match(translated_, pool, from, tls)->method);
      ASSERT_TRUE(exact ? pooler == server : pooler >= server) << hba << pool.label() << from;
      ASSERT_EQ(match(translated_, {1, "shop", &stranger}, from, tls)->method, "reject");
      admitted += static_cast<int>(pooler < 3);
    }
  }
  EXPECT_GT(admitted, 1000);
}

}  // namespace
}  // namespace pool_manager::core::pooler
