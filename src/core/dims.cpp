#include "tensel/dims.h"

#include <algorithm>
#include <ostream>

#include "core/check.h"

namespace tensel {

void Dims::throw_too_long(size_t size) {
  fail<ShapeError>("a tensor has at most {} dimensions, got {}", kMaxRank, size);
}

Dims Dims::filled(size_t count, int64_t value) {
  Dims result;
  for (size_t i = 0; i < count; ++i) result.push_back(value);
  return result;
}

void Dims::insert(size_t index, int64_t value) {
  push_back(value);
  std::rotate(begin() + index, end() - 1, end());
}

void Dims::erase(size_t index) {
  std::rotate(begin() + index, begin() + index + 1, end());
  pop_back();
}

void Dims::append(const Dims& more) {
  for (const int64_t value : more) push_back(value);
}

bool Dims::contains(int64_t value) const { return std::ranges::contains(*this, value); }

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (size_t i = 0; i < dims.size(); ++i) text += (i == 0 ? "" : ", ") + std::to_string(dims[i]);
  return text + "]";
}

std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  return stream << to_string(dims);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  return broadcast_shapes("broadcast_shapes", a, b);
}

}  // namespace tensel
