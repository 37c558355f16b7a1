#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "formats/file.h"
#include "tensel/ops/creation.h"

// Between tensors and their row-major bytes in a file.

namespace tensel {

static_assert(std::endian::native == std::endian::little);

/// A dtype and what a format calls it.
template <class Code>
struct DTypeCode {
  DType dtype;
  Code code;
};

template <class Code, size_t N>
std::optional<DType> dtype_for(const DTypeCode<Code> (&table)[N],
                               const std::type_identity_t<Code>& code) {
  const auto found = std::ranges::find(table, code, &DTypeCode<Code>::code);
  return found == std::end(table) ? std::nullopt : std::optional(found->dtype);
}

template <class Code, size_t N>
Code code_for(std::string_view operation, const DTypeCode<Code> (&table)[N], DType dtype) {
  const auto found = std::ranges::find(table, dtype, &DTypeCode<Code>::dtype);
  require<TypeError>(found != std::end(table), "{}: the format has no {}", operation, dtype);
  return found->code;
}

inline size_t byte_count(const Shape& shape, DType dtype) {
  return static_cast<size_t>(checked_numel("shape", shape)) * element_size(dtype);
}

inline void require_byte_count(const Shape& shape, DType dtype, size_t actual) {
  const size_t expected = byte_count(shape, dtype);
  require<FileError>(actual == expected, "{}{} of shape {} takes {} bytes, got {}",
                     actual < expected ? "the data is cut short: " : "", dtype, shape, expected,
                     actual);
}

inline void swap_byte_order(std::span<char> bytes, DType dtype) {
  const size_t size = element_size(dtype);
  if (size == 1) return;
  for (size_t i = 0; i < bytes.size(); i += size) std::ranges::reverse(bytes.subspan(i, size));
}

/// A tensor with its own copy of `bytes`, which need no alignment and may be changed.
inline Tensor copy_array(std::span<char> bytes, const Shape& shape, DType dtype,
                         std::endian order) {
  require_byte_count(shape, dtype, bytes.size());
  if (order != std::endian::native) swap_byte_order(bytes, dtype);
  // A bool in a file may be any byte, so it is converted.
  return copy_from_host(bytes.data(), bytes.size() / element_size(dtype),
                        dtype == bool_ ? uint8 : dtype, shape, dtype);
}

/// Writes the elements in the machine's byte order.
inline void write_array(WriteBytes write, const Tensor& tensor) {
  const Tensor dense = tensor.detach().to(Device()).contiguous();
  write(
      {static_cast<const char*>(dense.const_data_ptr()), byte_count(dense.shape(), dense.dtype())});
}

/// The unsigned integer that all of `bytes` spell.
inline uint64_t read_integer(std::span<const char> bytes, std::endian order) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 |
            static_cast<uint8_t>(bytes[order == std::endian::big ? i : bytes.size() - 1 - i]);
  }
  return value;
}

inline std::string integer_bytes(uint64_t value, size_t size, std::endian order) {
  std::string bytes(reinterpret_cast<const char*>(&value), size);
  if (order != std::endian::native) std::ranges::reverse(bytes);
  return bytes;
}

/// The sizes with commas between them.
inline std::string comma_separated(const Shape& shape) {
  const std::string text = to_string(shape);
  return text.substr(1, text.size() - 2);
}

}  // namespace tensel
