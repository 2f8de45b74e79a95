// Text of bounded size, for shared memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <string_view>

namespace pool_manager::core {

template <size_t Size>
class FixedText {
 public:
  FixedText() = default;
  // Implicit, so that it can be filled like a string. Cuts at a UTF-8 character boundary.
  FixedText(std::string_view text) {  // NOLINT(google-explicit-constructor)
    size_t length = std::min(text.size(), Size - 1);
    while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
    text.copy(bytes_.data(), length);
  }
  FixedText(const char* text)  // NOLINT(google-explicit-constructor)
      : FixedText(std::string_view(text)) {}
  FixedText(const std::string& text)  // NOLINT(google-explicit-constructor)
      : FixedText(std::string_view(text)) {}

  [[nodiscard]] const char* c_str() const { return bytes_.data(); }
  [[nodiscard]] std::string_view view() const { return {c_str(), strnlen(c_str(), Size - 1)}; }
  [[nodiscard]] bool empty() const { return bytes_[0] == '\0'; }
  bool operator==(const FixedText&) const = default;

 private:
  std::array<char, Size> bytes_{};
};

// The name of a role, database or application.
using Name = FixedText<64>;

// Between two marks, with each mark inside it doubled: the quoting of SQL and PgBouncer.
inline std::string enclosed(std::string_view text, char mark = '"') {
  std::string result(1, mark);
  for (const char c : text) result.append(c == mark ? 2 : 1, c);
  return result + mark;
}

// Replaces control characters, so that a name cannot start a log line of its own.
inline std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return text;
}

}  // namespace pool_manager::core
