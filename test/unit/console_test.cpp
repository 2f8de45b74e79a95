#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "core/console/command.h"
#include "core/console/console_list.h"

namespace pool_manager::core {
namespace {

using Strings = std::vector<std::string>;

Strings split(std::string_view list) {
  Strings found;
  for (auto one = take_conninfo(list); !one.empty(); one = take_conninfo(list)) {
    found.emplace_back(one);
  }
  return found;
}

TEST(ConsoleList, IgnoresBlanksAndEmptyEntries) {
  EXPECT_EQ(split(" ;, "), Strings{});
  EXPECT_EQ(split(" host=a port=1 ;; host=b,\npostgresql://c:2 "),
            (Strings{"host=a port=1", "host=b", "postgresql://c:2"}));
}

TEST(ConsoleList, SeparatorsInsideValuesAreText) {
  EXPECT_EQ(split(R"(password = 'a;b\',c'; password=d\;e)"),
            (Strings{R"(password = 'a;b\',c')", R"(password=d\;e)"}));
}

TEST(ConsoleList, AQuoteInsideABareValueOpensNothing) {
  EXPECT_EQ(split("user=o'neil; host=b"), (Strings{"user=o'neil", "host=b"}));
}

TEST(ConsoleList, ATrailingBackslashStaysInBounds) { EXPECT_EQ(split("a=\\"), Strings{"a=\\"}); }

TEST(ConsoleList, AnyQuotedPasswordSurvives) {
  const std::string alphabet = "a=;, '\\";
  std::mt19937 random(19);
  for (int round = 0; round < 2000; round++) {
    Strings entries(1 + random() % 4, "host=h password='");
    std::string list;
    for (std::string& entry : entries) {
      for (auto left = random() % 8; left > 0; left--) {
        const char c = alphabet[random() % alphabet.size()];
        if (c == '\'' || c == '\\') entry += '\\';
        entry += c;
      }
      entry += '\'';
      list += entry + (random() % 2 == 0 ? ";" : " , ");
    }
    ASSERT_EQ(split(list), entries) << list;
  }
}

ConsoleCommand parse(std::string_view command, std::optional<std::string_view> database = {}) {
  return parse_console_command(command, database);
}

TEST(ConsoleCommand, IsReadAsPeopleTypeIt) {
  EXPECT_EQ(parse(" reload ;").text, "RELOAD");
  EXPECT_EQ(parse("Kill  Shop").text, R"(KILL "Shop")");
  EXPECT_EQ(parse(R"(wait_close "a ""b""")").text, R"(WAIT_CLOSE "a ""b""")");
  EXPECT_EQ(parse("set Max_Client_Conn=500").text, "SET max_client_conn = '500'");
  EXPECT_EQ(parse("SET auth_query = 'a = ''b'''").text, "SET auth_query = 'a = ''b'''");
}

TEST(ConsoleCommand, ADatabaseNameStaysText) {
  EXPECT_EQ(parse("reconnect", R"(x"; SHUTDOWN)").text, R"(RECONNECT "x""; SHUTDOWN")");
}

TEST(ConsoleCommand, OnlyPauseIsUndone) {
  EXPECT_EQ(parse("pause").undo, "RESUME");
  EXPECT_EQ(parse("pause", "shop").undo, R"(RESUME "shop")");
  EXPECT_EQ(parse("kill", "shop").undo, "");
}

TEST(ConsoleCommand, RefusesWhatItDoesNotKnow) {
  for (const char* command : {"", "shutdown", "show fds", "kill", "reload shop", "set", "set a",
                              "set a;b = 1", R"(pause "")", "reload;shutdown"}) {
    EXPECT_NE(parse(command).error, "") << command;
  }
  EXPECT_NE(parse("pause a", "b").error, "");
  EXPECT_NE(parse("pause", "").error, "");
  EXPECT_NE(parse("set a = 1", "b").error, "");
}

}  // namespace
}  // namespace pool_manager::core
