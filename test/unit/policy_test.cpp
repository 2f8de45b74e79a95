#include "core/policy/policy.h"

#include <gtest/gtest.h>

#include <random>

#include "core/policy/loosening.h"

namespace pool_manager::core {
namespace {

constexpr Oid kApp = 10;
constexpr Oid kTeam = 11;
constexpr Oid kCompany = 12;
constexpr Oid kShop = 100;
constexpr Setting kStatement = Setting::StatementTimeout;
constexpr Setting kLock = Setting::LockTimeout;
constexpr int kEnforce = static_cast<int>(Baseline::Enforce);

Catalog nested_roles() {
  Catalog catalog;
  catalog.roles = {{kApp, {"app", false, true}}, {kTeam, {"team"}}, {kCompany, {"company"}}};
  catalog.databases = {{kShop, {"shop", true}}};
  catalog.direct_groups = {{kApp, {kTeam}}, {kTeam, {kCompany}}};
  return catalog;
}

TEST(Policy, SettingsAreListedInTheOrderOfTheirNumbers) {
  for (size_t i = 0; i < kSettingCount; ++i) EXPECT_EQ(index_of(kSettings.at(i).setting), i);
}

TEST(Policy, EachMoreSpecificPlaceWinsEvenWhenLooser) {
  Catalog catalog = nested_roles();
  catalog.server.settings.set(kStatement, 1);
  int amount = 1;
  const std::vector<std::pair<Scope, std::string>> places{
      {{kAny, kAny}, "all roles"},
      {{kAny, kShop}, R"(database "shop")"},
      {{kCompany, kAny}, R"(group "company")"},
      {{kCompany, kShop}, R"(group "company" in database "shop")"},
      {{kApp, kAny}, R"(role "app")"},
      {{kApp, kShop}, R"(role "app" in database "shop")"}};
  for (const auto& [scope, source] : places) {
    catalog.settings[scope].set(kStatement, ++amount);
    const Value value = resolve(catalog, kApp, kShop)[kStatement];
    EXPECT_EQ(value.amount, amount);
    EXPECT_EQ(describe_source(catalog, value), source);
  }
}

TEST(Policy, TheStrictestGroupWinsAndZeroIsNoLimit) {
  Catalog catalog = nested_roles();
  catalog.settings[{kTeam, kAny}].set(kStatement, 0);
  catalog.settings[{kTeam, kAny}].set(Setting::Baseline, static_cast<int>(Baseline::Exempt));
  catalog.settings[{kCompany, kAny}].set(kStatement, 5000);
  catalog.settings[{kCompany, kAny}].set(Setting::Baseline, kEnforce);
  const Policy policy = resolve(catalog, kApp, kShop);
  EXPECT_TRUE(policy.enforced());
  EXPECT_EQ(policy.effective(kStatement, 0), 5000);
  EXPECT_EQ(policy.effective(kStatement, 100), 100);
  EXPECT_EQ(policy.stock[index_of(kStatement)], 0);
}

TEST(Policy, ASuperuserObeysOnlyItsOwnSettings) {
  Catalog catalog = nested_roles();
  catalog.roles[kApp].superuser = true;
  catalog.server.settings.set(Setting::Baseline, kEnforce);
  catalog.settings[{kTeam, kAny}].set(kStatement, 5000);
  EXPECT_EQ(resolve(catalog, kApp, kShop).baseline, Baseline::Exempt);
  catalog.settings[{kApp, kAny}].set(Setting::Baseline, kEnforce);
  EXPECT_TRUE(resolve(catalog, kApp, kShop).enforced());
  EXPECT_FALSE(resolve(catalog, kApp, kShop).has_limits());
}

TEST(Policy, LeaveToRaiseTheLockTimeoutDoesNotLiftAnotherGroups) {
  Catalog catalog = nested_roles();
  Settings& migration = catalog.settings[{kTeam, kAny}];
  migration.set(Setting::Baseline, kEnforce);
  migration.set(kLock, 2000);
  migration.set(Setting::MayRaiseLockTimeout, 1);
  EXPECT_EQ(resolve(catalog, kApp, kShop).effective(kLock, 0), 0);
  catalog.settings[{kCompany, kAny}].set(kLock, 3000);
  EXPECT_EQ(resolve(catalog, kApp, kShop).effective(kLock, std::nullopt), 2000);
  EXPECT_EQ(resolve(catalog, kApp, kShop).effective(kLock, 0), 3000);
}

TEST(Policy, ValuesReadAsShowPrintsThem) {
  EXPECT_EQ(format_value(kStatement, 1500), "1500ms");
  EXPECT_EQ(format_value(kStatement, 300'000), "5min");
  EXPECT_EQ(format_value(Setting::PoolSize, 0), "auto");
  EXPECT_EQ(find_setting("Transaction_Timeout"), Setting::TransactionTimeout);
}

Catalog random_catalog(std::mt19937& random) {
  Catalog catalog = nested_roles();
  for (const Oid role : {kAny, kApp, kTeam, kCompany}) {
    for (const Oid database : {kAny, kShop}) {
      Settings& settings = catalog.settings[{role, database}];
      if (random() % 3 == 0) settings.set(kStatement, static_cast<int>(random() % 4) * 1000);
      if (random() % 3 == 0) settings.set(Setting::Baseline, static_cast<int>(random() % 3));
    }
  }
  return catalog;
}

// The longest statement that a session can get away with; the largest int for no limit.
int longest_statement(const Catalog& catalog, Oid database) {
  const int limit = resolve(catalog, kApp, database).effective(kStatement, 0);
  return limit == 0 ? std::numeric_limits<int>::max() : limit;
}

TEST(Policy, AnOverrideIsALooseningEvenWithTheSameValue) {
  Catalog before = nested_roles();
  before.settings[{kTeam, kAny}].set(Setting::Baseline, kEnforce);
  before.settings[{kTeam, kAny}].set(kStatement, 5000);
  Catalog tightened = before;
  tightened.settings[{kTeam, kAny}].set(kStatement, 1000);
  EXPECT_FALSE(find_loosening(before, tightened));
  Catalog pinned = before;
  pinned.settings[{kApp, kShop}].set(kStatement, 5000);
  EXPECT_TRUE(find_loosening(before, pinned));
}

TEST(PolicyProperty, EveryChangeThatLetsASessionRunLongerIsALoosening) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Catalog before = random_catalog(random);
    const Catalog after = random_catalog(random);
    const bool longer = longest_statement(after, kShop) > longest_statement(before, kShop) ||
                        longest_statement(after, kAny) > longest_statement(before, kAny);
    ASSERT_TRUE(!longer || find_loosening(before, after, kApp)) << "round " << round;
    ASSERT_FALSE(find_loosening(after, after)) << "round " << round;
  }
}

}  // namespace
}  // namespace pool_manager::core
