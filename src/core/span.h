#pragma once

#include <cstddef>

namespace pool_manager::core {

// A view of an array that someone else owns.
template <class T>
class Span {
 public:
  Span() = default;
  Span(T* items, size_t size) : items_(items), size_(size) {}

  [[nodiscard]] T* begin() const { return items_; }
  [[nodiscard]] T* end() const { return items_ + size_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T& operator[](size_t index) const { return items_[index]; }

 private:
  T* items_ = nullptr;
  size_t size_ = 0;
};

}  // namespace pool_manager::core
