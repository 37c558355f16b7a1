#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "tensel/export.h"

namespace tensel {

/// The most dimensions that a tensor may have.
inline constexpr size_t kMaxRank = 12;

/// One integer for each dimension: a shape, strides or a list of axes. It never allocates, and
/// throws a ShapeError when it would grow past kMaxRank.
class TENSEL_API Dims {
 public:
  using value_type = int64_t;
  using iterator = int64_t*;
  using const_iterator = const int64_t*;

  Dims() = default;
  Dims(std::span<const int64_t> values) {
    if (values.size() > kMaxRank) throw_too_long(values.size());
    for (const int64_t value : values) values_[size_++] = value;
  }
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  Dims(const std::vector<int64_t>& values) : Dims(std::span(values)) {}
  static Dims filled(size_t count, int64_t value);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](size_t index) { return values_[index]; }
  int64_t operator[](size_t index) const { return values_[index]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  iterator begin() { return values_.data(); }
  iterator end() { return values_.data() + size_; }
  const_iterator begin() const { return values_.data(); }
  const_iterator end() const { return values_.data() + size_; }

  void push_back(int64_t value) {
    if (size_ == kMaxRank) throw_too_long(size_ + 1);
    values_[size_++] = value;
  }
  void pop_back() { --size_; }
  void insert(size_t index, int64_t value);
  void erase(size_t index);
  void append(const Dims& more);
  /// The entries from `first` up to, and not including, `last`.
  Dims slice(size_t first, size_t last) const { return std::span(begin() + first, last - first); }
  bool contains(int64_t value) const;
  /// 1 when empty. Overflow is the caller's concern; a tensor's shape never overflows.
  int64_t product() const {
    int64_t result = 1;
    for (const int64_t value : *this) result *= value;
    return result;
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (size_t i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  [[noreturn]] static void throw_too_long(size_t size);

  std::array<int64_t, kMaxRank> values_{};
  size_t size_ = 0;
};

using Shape = Dims;

/// A parameter that takes one integer or several: `sum(x, 1)` and `sum(x, {0, 2})`.
class IntList : public Dims {
 public:
  using Dims::Dims;
  IntList() = default;
  IntList(const Dims& values) : Dims(values) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  IntList(T value) : Dims{static_cast<int64_t>(value)} {}
};

/// Formats as "[2, 3]".
TENSEL_API std::string to_string(const Dims& dims);
TENSEL_API std::ostream& operator<<(std::ostream& stream, const Dims& dims);

/// The shape that both broadcast to, by NumPy's rule.
TENSEL_API Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace tensel
