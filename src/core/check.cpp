#include "core/check.h"

#include <algorithm>
#include <limits>

namespace tensel {

int64_t normalize_dim(std::string_view operation, int64_t dim, int64_t rank) {
  const int64_t limit = std::max<int64_t>(rank, 1);
  require<IndexError>(dim >= -limit && dim < limit, "{}: dim must be in [{}, {}], got {}",
                      operation, -limit, limit - 1, dim);
  return dim < 0 ? dim + limit : dim;
}

Dims normalize_dims(std::string_view operation, const Dims& dims, int64_t rank) {
  Dims named;
  for (const int64_t dim : dims) {
    const int64_t axis = normalize_dim(operation, dim, rank);
    require<ValueError>(!named.contains(axis), "{}: each dim may appear once, got {}", operation,
                        dims);
    named.push_back(axis);
  }
  Dims axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (dims.empty() || named.contains(axis)) axes.push_back(axis);
  }
  return axes;
}

int64_t checked_numel(std::string_view operation, const Shape& shape) {
  constexpr int64_t kMaxElements = std::numeric_limits<int64_t>::max() / 16;
  int64_t bound = 1;
  for (const int64_t size : shape) {
    require<ShapeError>(size >= 0, "{}: sizes must not be negative, got {}", operation, shape);
    const bool overflows = __builtin_mul_overflow(bound, std::max<int64_t>(size, 1), &bound);
    require<ShapeError>(!overflows && bound <= kMaxElements,
                        "{}: the size of shape {} overflows; the limit is {} elements", operation,
                        shape, kMaxElements);
  }
  return shape.product();
}

Shape broadcast_shapes(std::string_view operation, const Shape& a, const Shape& b) {
  const bool a_is_longer = a.size() >= b.size();
  const Shape& shorter = a_is_longer ? b : a;
  Shape result = a_is_longer ? a : b;
  const size_t lead = result.size() - shorter.size();
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[lead + i];
    if (size == 1) size = shorter[i];
    require<ShapeError>(shorter[i] == size || shorter[i] == 1,
                        "{}: shapes must broadcast (trailing sizes equal or 1), got {} and {}",
                        operation, a, b);
  }
  return result;
}

}  // namespace tensel
