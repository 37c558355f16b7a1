#include "tensel/dtype.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "core/check.h"

namespace tensel {

std::string_view to_string(DType dtype) {
  constexpr std::array<std::string_view, 13> kNames = {
      "bool",  "uint8", "uint16",  "uint32",   "uint64",  "int8",   "int16",
      "int32", "int64", "float16", "bfloat16", "float32", "float64"};
  return kNames[static_cast<size_t>(dtype)];
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << to_string(dtype); }

DType promote_types(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == float16 && high == bfloat16) return float32;
  const bool mixes_signs =
      is_integer(low) && !is_signed(low) && is_integer(high) && is_signed(high);
  if (!mixes_signs) return high;
  require<TypeError>(low != uint64, "promote_types: no integer dtype holds both {} and {}", a, b);
  return std::max(high, low == uint8 ? int16 : low == uint16 ? int32 : int64);
}

}  // namespace tensel
