// A client's settings, as text that PgBouncer can hold for it.
//
// PgBouncer skips a value of more than 125 bytes and compares values without regard to case, in
// both cases leaving the previous client's in place. So the text is cut into short pieces, and its
// alphabet has no capital letters, and no quotes or backslashes, which would grow when quoted.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/text.h"

namespace pool_manager::core {

inline constexpr size_t kPieceCount = 16;
inline constexpr size_t kPieceLength = 124;
using Pieces = std::array<FixedText<kPieceLength + 1>, kPieceCount>;

// Fixed in size: nothing here allocates or throws.
class CarriedSettings {
 public:
  // In bytes. A setting takes its name, its value and two more.
  static constexpr size_t kCapacity = 1480;

  // Fails, changing nothing, if there is no room. The order of calls and the letter case of names
  // make no difference, so that clients with the same settings get the same pieces.
  bool add(std::string_view name, std::string_view value);

  // Calls `visit` with each name and value, as C strings.
  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t at = 0; at < size_; at = after(after(at))) visit(&bytes_[at], &bytes_[after(at)]);
  }

  // No settings give empty pieces.
  [[nodiscard]] Pieces encode() const;
  // Fails, leaving no settings, unless `pieces` are exactly what encode() gives for some settings.
  bool decode(const Pieces& pieces);

 private:
  [[nodiscard]] size_t after(size_t string) const { return string + strlen(&bytes_[string]) + 1; }

  size_t size_ = 0;
  std::array<char, kCapacity> bytes_;  // name, NUL, value, NUL, in the order of the names
};

// Pieces that stand for settings which could not be encoded. `serial` sets them apart from those of
// any other client, so that the pooler still tells the server when the client changes.
Pieces stranded_pieces(uint64_t serial);
bool is_stranded(const Pieces& pieces);

// Whether PgBouncer would carry this text unharmed.
bool is_valid_piece(std::string_view piece);

}  // namespace pool_manager::core
