#include "core/session_state/carried.h"

#include <algorithm>
#include <charconv>

namespace pool_manager::core {
namespace {

constexpr std::string_view kAlphabet =
    "abcdefghijklmnopqrstuvwxyz0123456789#$%&()*+,-./:;<=>?@[]^_`{|}~";
static_assert(kAlphabet.size() == 64);
constexpr char kStrandedMark = '!';

constexpr std::array<int8_t, 256> kDigits = [] {
  std::array<int8_t, 256> digits{};
  for (int8_t& digit : digits) digit = -1;
  for (size_t i = 0; i < kAlphabet.size(); ++i) {
    digits[static_cast<unsigned char>(kAlphabet[i])] = static_cast<int8_t>(i);
  }
  return digits;
}();

int digit_of(char c) { return kDigits[static_cast<unsigned char>(c)]; }

// A checksum goes first, so that pieces of different clients cannot pass for a whole.
constexpr size_t kChecksumSize = 4;
constexpr size_t kTextCapacity = kPieceCount * kPieceLength;
constexpr size_t kByteCapacity = kTextCapacity * 6 / 8;
static_assert(kChecksumSize + CarriedSettings::kCapacity <= kByteCapacity);

uint32_t checksum(std::string_view bytes) {  // FNV-1a
  uint32_t hash = 2166136261U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
  return hash;
}

// Turns a stream of `From`-bit numbers into one of `To`-bit numbers.
template <int From, int To>
class Regrouper {
 public:
  template <class Emit>
  void put(uint32_t number, Emit emit) {
    bits_ = bits_ << From | number;
    for (count_ += From; count_ >= To;) emit((bits_ >> (count_ -= To)) & ((1U << To) - 1));
  }
  template <class Emit>
  void flush(Emit emit) {
    if (count_ > 0) emit((bits_ << (To - count_)) & ((1U << To) - 1));
  }

 private:
  uint32_t bits_ = 0;
  int count_ = 0;
};

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

// Takes a C string off the front of `bytes`, or all that is left.
std::string_view take_string(std::string_view& bytes) {
  const std::string_view string = bytes.substr(0, bytes.find('\0'));
  bytes.remove_prefix(std::min(bytes.size(), string.size() + 1));
  return string;
}

}  // namespace

bool CarriedSettings::add(std::string_view name, std::string_view value) {
  const size_t length = name.size() + value.size() + 2;
  if (length > kCapacity - size_) return false;
  char* entry = &bytes_[size_];
  *std::ranges::transform(name, entry, lower).out = '\0';
  *std::ranges::copy(value, entry + name.size() + 1).out = '\0';
  size_t place = 0;
  while (place < size_ && strcmp(&bytes_[place], entry) < 0) place = after(after(place));
  std::rotate(&bytes_[place], entry, entry + length);
  size_ += length;
  return true;
}

Pieces CarriedSettings::encode() const {
  Pieces pieces;
  if (size_ == 0) return pieces;
  const std::string_view bytes(bytes_.data(), size_);
  std::array<char, kTextCapacity> text;
  size_t length = 0;
  const auto emit = [&](uint32_t digit) { text[length++] = kAlphabet[digit]; };
  Regrouper<8, 6> digits;
  const uint32_t sum = checksum(bytes);
  for (size_t i = 0; i < kChecksumSize; ++i) digits.put((sum >> (8 * i)) & 0xFF, emit);
  for (const char byte : bytes) digits.put(static_cast<unsigned char>(byte), emit);
  digits.flush(emit);
  for (size_t at = 0; at < length; at += kPieceLength) {
    pieces[at / kPieceLength] = std::string_view(&text[at], std::min(kPieceLength, length - at));
  }
  return pieces;
}

bool CarriedSettings::decode(const Pieces& pieces) {
  std::array<char, kByteCapacity> buffer;
  size_t length = 0;
  Regrouper<6, 8> regrouper;
  for (const auto& piece : pieces) {
    if (piece.empty()) break;
    for (const char c : piece.view()) {
      regrouper.put(static_cast<uint32_t>(digit_of(c)) & 63,
                    [&](uint32_t byte) { buffer[length++] = static_cast<char>(byte); });
    }
  }
  std::string_view bytes(buffer.data(), length);
  bytes.remove_prefix(std::min(length, kChecksumSize));
  size_ = 0;
  while (!bytes.empty()) {
    const std::string_view name = take_string(bytes);
    if (name.empty() || !add(name, take_string(bytes))) break;
  }
  // One comparison covers the checksum, the alphabet, the order and the length of each piece.
  if (encode() == pieces) return true;
  size_ = 0;
  return false;
}

Pieces stranded_pieces(uint64_t serial) {
  std::array<char, 32> text{kStrandedMark};
  std::to_chars(&text[1], &text.back(), serial);
  return {text.data()};
}

bool is_stranded(const Pieces& pieces) { return pieces[0].c_str()[0] == kStrandedMark; }

bool is_valid_piece(std::string_view piece) {
  return piece.size() <= kPieceLength &&
         std::ranges::all_of(piece, [](char c) { return digit_of(c) >= 0 || c == kStrandedMark; });
}

}  // namespace pool_manager::core
