#include <gtest/gtest.h>

#include <random>

#include "core/slots/ledger.h"

namespace pool_manager::core {
namespace {

constexpr Oid kDatabase = 100;
constexpr Oid kGroup = 9;

// A server on which roles log in and out.
struct Server {
  Catalog catalog;
  int slots = 0;
  std::vector<Oid> sessions;

  [[nodiscard]] Claim claim_of(Oid role) const {
    return {catalog, {role, kDatabase}, resolve(catalog, role, kDatabase)};
  }

  bool log_in(Oid role) {
    const std::vector<Quota> quotas = quotas_in(catalog);
    Ledger ledger({quotas.data(), quotas.size()}, claim_of(role));
    for (const Oid session : sessions) ledger.count(claim_of(session));
    const int free_slots = slots - static_cast<int>(sessions.size());
    const bool admitted = free_slots > 0 && !ledger.admit(free_slots);
    if (admitted) sessions.push_back(role);
    return admitted;
  }

  int fill(Oid role) {
    while (log_in(role)) {
    }
    return held_by(role);
  }

  [[nodiscard]] int held_by(Oid role) const {
    return static_cast<int>(std::count(sessions.begin(), sessions.end(), role));
  }
};

TEST(Slots, ACapForTheServerIsEachRolesOwn) {
  Server server{{}, 10, {}};
  server.catalog.server.settings.set(Setting::MaxSlots, 3);
  server.catalog.settings[{1, kAny}].set(Setting::ReservedSlots, 1);
  server.catalog.settings[{2, kAny}].set(Setting::MaxSlots, 4);
  EXPECT_EQ(server.fill(1), 3);
  EXPECT_EQ(server.fill(2), 4);
  EXPECT_EQ(server.fill(3), 3);
}

TEST(Slots, TheTightestCapsSurviveTooManyGroups) {
  Server server{{}, 100, {}};
  for (Oid group = 10; group < 60; ++group) {
    server.catalog.direct_groups[1].push_back(group);
    server.catalog.settings[{group, kAny}].set(Setting::MaxSlots, static_cast<int>(64 - group));
  }
  EXPECT_EQ(server.fill(1), 5);
}

TEST(SlotsProperty, ReservationsAreAlwaysAvailableAndCapsNeverExceeded) {
  std::mt19937 random(2);
  for (int round = 0; round < 100; ++round) {
    Server server{{}, 16, {}};
    const int reserved = 1 + static_cast<int>(random() % 4);
    const int shared_cap = 1 + static_cast<int>(random() % 12);
    server.catalog.settings[{1, kAny}].set(Setting::ReservedSlots, reserved);
    server.catalog.settings[{2, kAny}].set(Setting::ReservedSlots, static_cast<int>(random() % 4));
    server.catalog.settings[{kGroup, kAny}].set(Setting::MaxSlots, shared_cap);
    server.catalog.direct_groups = {{2, {kGroup}}, {3, {kGroup}}};
    for (int step = 0; step < 100; ++step) {
      if (random() % 3 == 0 && !server.sessions.empty()) {
        server.sessions.erase(server.sessions.begin() +
                              static_cast<int>(random() % server.sessions.size()));
      } else {
        server.log_in(1 + random() % 4);
      }
      ASSERT_LE(server.held_by(2) + server.held_by(3), shared_cap);
      ASSERT_GE(Server(server).fill(1), reserved);
    }
  }
}

}  // namespace
}  // namespace pool_manager::core
