#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>

#include "core/session_state/carried.h"
#include "core/session_state/readiness.h"

namespace pool_manager::core {
namespace {

using Map = std::map<std::string, std::string>;

Map contents(const CarriedSettings& settings) {
  Map map;
  settings.for_each([&](const char* name, const char* value) { map[name] = value; });
  return map;
}

std::string random_text(std::mt19937& random, size_t length, unsigned char least,
                        unsigned char most) {
  std::string text(length, ' ');
  for (char& c : text) c = static_cast<char>(least + random() % (most - least + 1));
  return text;
}

CarriedSettings random_settings(std::mt19937& random, Map& added) {
  CarriedSettings settings;
  for (size_t i = random() % 12; i > 0; --i) {
    const std::string name = random_text(random, 1 + random() % 20, 'a', 'z') + std::to_string(i);
    const std::string value = random_text(random, random() % 400, 1, 255);
    if (settings.add(name, value)) added[name] = value;
  }
  return settings;
}

TEST(CarriedSettings, NoneGiveEmptyPieces) {
  CarriedSettings settings;
  EXPECT_TRUE(settings.encode() == Pieces{});
  ASSERT_TRUE(settings.add("a.b", ""));
  EXPECT_FALSE(settings.encode() == Pieces{});
  EXPECT_TRUE(settings.decode({}));
  EXPECT_EQ(contents(settings), Map{});
}

TEST(CarriedSettings, OrderAndTheCaseOfNamesMakeNoDifference) {
  CarriedSettings one;
  CarriedSettings other;
  ASSERT_TRUE(one.add("App.Tenant", "A") && one.add("role", "r") && one.add("app.t", ""));
  ASSERT_TRUE(other.add("role", "r") && other.add("app.t", "") && other.add("app.tenant", "A"));
  EXPECT_TRUE(one.encode() == other.encode());
}

TEST(CarriedSettings, TheLimitIsExact) {
  const std::string value(CarriedSettings::kCapacity - 5, '\xff');
  CarriedSettings settings;
  EXPECT_FALSE(settings.add("a.bc", value));
  ASSERT_TRUE(settings.add("a.b", value));
  EXPECT_FALSE(settings.add("c", ""));
  ASSERT_TRUE(settings.decode(settings.encode()));
  EXPECT_EQ(contents(settings), (Map{{"a.b", value}}));
}

TEST(CarriedSettings, AnyBytesSurviveInPiecesThatPgBouncerCannotHarm) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    Map added;
    const Pieces pieces = random_settings(random, added).encode();
    for (const auto& piece : pieces) {
      ASSERT_TRUE(is_valid_piece(piece.view()));
      ASSERT_LE(piece.view().size(), 125U);
      ASSERT_EQ(piece.view().find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ'\\ "), std::string::npos);
    }
    CarriedSettings decoded;
    ASSERT_FALSE(is_stranded(pieces));
    ASSERT_TRUE(decoded.decode(pieces));
    ASSERT_EQ(contents(decoded), added);
  }
}

TEST(CarriedSettings, DamagedOrMixedPiecesAreRefused) {
  std::mt19937 random(2);
  int damaged = 0;
  for (int round = 0; round < 3000; ++round) {
    Map ignored;
    const Pieces own = random_settings(random, ignored).encode();
    const Pieces other = random_settings(random, ignored).encode();
    Pieces pieces = own;
    const size_t index = random() % kPieceCount;
    std::string text(pieces[index].view());
    const size_t at = random() % (text.size() + 1);
    switch (random() % 4) {
      case 0:
        text = other[index].view();
        break;
      case 1:
        text.resize(at);
        break;
      case 2:
        text.replace(at, 1, random_text(random, 1, 1, 255));
        break;
      default:
        text = random_text(random, random() % 130, 1, 255);
    }
    pieces[index] = text;
    if (pieces == own || pieces == other || pieces == Pieces{}) continue;
    ++damaged;
    CarriedSettings decoded;
    ASSERT_FALSE(decoded.decode(pieces)) << "round " << round;
    ASSERT_EQ(contents(decoded), Map{});
  }
  EXPECT_GT(damaged, 2000);
}

TEST(CarriedSettings, NoiseOfAnyLengthIsRefused) {
  std::mt19937 random(3);
  for (int round = 0; round < 1000; ++round) {
    Pieces pieces;
    // "a" is the digit 0, so the narrow range gives many short names.
    const char last = round % 2 == 0 ? 'c' : 'z';
    for (size_t i = random() % kPieceCount + 1; i-- > 0;) {
      pieces[i] = random_text(random, kPieceLength, 'a', last);
    }
    ASSERT_FALSE(CarriedSettings().decode(pieces));
  }
}

TEST(CarriedSettings, StrandedPiecesDifferAndNeverDecode) {
  const Pieces pieces = stranded_pieces(UINT64_MAX);
  EXPECT_TRUE(is_stranded(pieces) && is_valid_piece(pieces[0].view()));
  EXPECT_FALSE(pieces == stranded_pieces(UINT64_MAX - 1));
  EXPECT_FALSE(CarriedSettings().decode(pieces));
  EXPECT_FALSE(is_valid_piece("A") || is_valid_piece("'") || is_valid_piece(std::string(125, 'a')));
}

TEST(Readiness, OneRoleCannotUseUpTheTable) {
  const auto table = std::make_unique<Readiness>();
  for (int i = 0; i < 5000; ++i) table->record(1, std::to_string(i), Feature::Listen, {});
  ASSERT_EQ(table->rows().size(), Readiness::kNamedPerRole + 1);
  const FeatureUse& rest = table->rows()[Readiness::kNamedPerRole];
  EXPECT_TRUE(rest.other_applications);
  EXPECT_EQ(rest.count, 5000 - static_cast<int>(Readiness::kNamedPerRole));
  EXPECT_EQ(table->record(2, "shop", Feature::Listen, {})->application.view(), "shop");
  table->forget(1);
  EXPECT_EQ(table->rows().size(), 1U);
}

TEST(Readiness, EveryUseIsCountedForItsRoleOrAsUnrecorded) {
  const auto table = std::make_unique<Readiness>();
  std::mt19937 random(4);
  std::map<std::pair<Oid, Feature>, int64_t> missing;
  for (int i = 1; i <= 8000; ++i) {
    const Oid role = random() % (i <= 4000 ? 20 : 200);
    const auto feature = static_cast<Feature>(random() % kFeatures.size());
    const size_t unrecorded = table->unrecorded();
    table->record(role, std::to_string(random() % 9), feature, {});
    if (table->unrecorded() == unrecorded) ++missing[{role, feature}];
    ASSERT_TRUE(i > 4000 || table->unrecorded() == 0);
  }
  EXPECT_GT(table->unrecorded(), 0U);
  for (const FeatureUse& row : table->rows()) missing[{row.role, row.feature}] -= row.count;
  for (const auto& [key, count] : missing) EXPECT_EQ(count, 0);
  table->clear();
  EXPECT_EQ(table->rows().size() + table->unrecorded(), 0U);
}

}  // namespace
}  // namespace pool_manager::core
