#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "backends/cuda/faults.h"
#include "backends/cuda/routine.h"

namespace tensel::cuda {

/// How a kernel numbers an array's elements: with one index (i, j, k) for each group of axes,
/// which runs through the group in row-major order. A vector is `lanes` consecutive values of one
/// index, from a multiple of `lanes`.
struct Space {
  std::vector<Dims> groups;
  size_t lane_group = 0;
  int lanes = 1;

  /// Vectors of 4, if the group divides into them.
  static Space vectorized(const Shape& shape, std::vector<Dims> groups, size_t lane_group);
  Space scalar() const { return {groups, lane_group, 1}; }

  /// "Index i, Index j".
  std::string parameters() const;
  /// "i, j".
  std::string arguments() const;
};

/// The number of positions along these axes.
int64_t count_along(const Shape& shape, const Dims& axes);
/// Those axes alone, merged where the strides allow.
Layout merged_axes(const Layout& layout, const Dims& axes);
/// `axes` less those in `dropped`.
Dims without(Dims axes, const Dims& dropped);

/// The device's names for an element, and for what arithmetic on it uses.
std::string_view type_name(DType dtype);
std::string_view wide_type_name(DType dtype);

/// Prints a kernel: a struct of constants and accessors, which a function template in device/
/// takes as its argument. Sizes, strides and addresses stay out of the text.
class Source {
 public:
  Source(std::string_view header, std::string_view algorithm);

  // Members of the struct.

  template <class... Args>
  void print(fmt::format_string<Args...> text, Args&&... args) {
    members_ += fmt::format(text, std::forward<Args>(args)...) + '\n';
  }
  void constant(std::string_view name, auto value) {
    print("static constexpr auto {} = {};", name, value);
  }
  void alias(std::string_view name, std::string_view type) { print("using {} = {};", name, type); }
  /// `name()` gives the value: an Index, or an int64_t or double.
  void size(std::string_view name, int64_t value);
  void integer(std::string_view name, int64_t value);
  void real(std::string_view name, double value);
  /// The same as `size`, and `over_name(index)` divides by it.
  void divisor(std::string_view name, int64_t value);
  /// `name(indices)` gives a vector.
  void reader(std::string_view name, const Operand& operand, const Space& space);
  /// `name(indices, vector)` stores one.
  void writer(std::string_view name, const Operand& operand, const Space& space);
  /// `name(value)` reports a bad value.
  void reporter(std::string_view name, const FaultSite& site);

  // Expressions.

  std::string number(int64_t value);
  std::string scaled(std::string_view index, int64_t factor);
  std::string quotient(std::string_view index, int64_t divisor);
  std::string remainder(std::string_view index, int64_t divisor);
  /// Of the position `index` in row-major order.
  std::vector<std::string> coordinates(const Shape& shape, std::string index);
  /// In elements, of the position `index` along the axes.
  std::string offset(const Layout& layout, const Dims& axes, std::string_view index);
  /// With more `lanes`, the kernel may move aligned vectors there.
  std::string pointer(const Operand& operand, int lanes = 1);

  Routine finish(const Grid& grid);
  /// With a thread for each of `count()` elements, or for each vector.
  Routine finish_for_each(int64_t count, int lanes = 1);

 private:
  size_t add_word(uint64_t word);
  size_t add_divisor(int64_t divisor);
  /// One for each value, so that the compiler can merge equal divisions.
  size_t divisor_word(int64_t divisor);
  void note_magnitude(int64_t value);
  /// "<run, lanes>(pointer, offset of a lane", for `read` and `write`.
  std::string access(const Operand& operand, const Space& space);

  std::string_view header_;
  std::string members_;
  Routine routine_;
  std::vector<std::pair<int64_t, size_t>> divisors_;
  bool needs_wide_index_ = false;
};

}  // namespace tensel::cuda
