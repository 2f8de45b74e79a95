// The result of a set-returning function. Its SQL declaration names the columns and their types.
#pragma once

#include "platform/postgres.h"

#include "core/text.h"

extern "C" {
#include "funcapi.h"
}

namespace pool_manager {

// Text from a client or another database may be in another encoding, or cut in mid-character.
void mend_encoding(char* text, int length);

// A value of any other type.
struct TypedDatum {
  Oid type;
  Datum value;
};

class Rows {
 public:
  explicit Rows(FunctionCallInfo fcinfo);

  // Takes one value for each column: bool, integers, double, text (for text or name), Duration,
  // Time, TypedDatum, or a std::optional of these. A null pointer and kNoTime are NULL.
  template <class... Values>
  void add(const Values&... values) {
    MemoryContext outer = begin_row(sizeof...(values));
    (put(values), ...);
    end_row(outer);
  }

  // The function's return value.
  [[nodiscard]] static Datum done() { return 0; }

 private:
  MemoryContext begin_row(int columns);
  void end_row(MemoryContext outer);
  [[nodiscard]] Oid column_type() const;

  void put(std::nullopt_t /*null*/);
  void put(TypedDatum value);
  void put(bool value);
  void put(double value);
  void put(Duration value);
  void put(Time value);
  void put(std::string_view value);
  void put(const char* value);
  void put_integer(int64_t value);

  template <std::integral T>
  void put(T value) {
    put_integer(static_cast<int64_t>(value));
  }
  template <size_t Size>
  void put(const core::FixedText<Size>& value) {
    put(value.view());
  }
  template <class T>
  void put(const std::optional<T>& value) {
    if (value) {
      put(*value);
    } else {
      put(std::nullopt);
    }
  }

  Tuplestorestate* store_;
  TupleDesc columns_ = nullptr;
  MemoryContext row_memory_;
  std::span<Datum> values_;
  std::span<bool> nulls_;
  int next_ = 0;
};

// `value`, or NULL unless `condition` holds.
template <class T>
std::optional<T> only_if(bool condition, T value) {
  return condition ? std::optional<T>(value) : std::nullopt;
}

template <size_t Size>
const char* null_if_empty(const core::FixedText<Size>& text) {
  return text.empty() ? nullptr : text.c_str();
}

// How long ago `start` was, or NULL for kNoTime.
inline std::optional<Duration> age_at(Time now, Time start) {
  return only_if(start != kNoTime, std::max(now - start, Duration::zero()));
}

}  // namespace pool_manager
