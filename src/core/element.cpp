#include "core/element.h"

#include <cmath>
#include <cstring>

namespace tensel {

Scalar load_element(const void* element, DType dtype) {
  return with_element_type(dtype, [&]<class T>(T value) -> Scalar {
    std::memcpy(&value, element, sizeof(T));
    if constexpr (std::is_class_v<T>) {
      return value.widen();
    } else {
      return value;
    }
  });
}

void store_element(Scalar value, DType dtype, void* element) {
  with_element_type(dtype, [&]<class T>(T result) {
    if constexpr (std::is_class_v<T>) {
      result = convert<T>(value.to<double>());
    } else {
      result = value.to<T>();
    }
    std::memcpy(element, &result, sizeof(T));
  });
}

bool fits(Scalar value, DType dtype) {
  return with_element_type(dtype, [&]<class T>(T) {
    const auto real = value.to<double>();
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (value.dtype() == uint64) return std::is_same_v<T, uint64_t>;
      if (value.dtype() != float64 && std::is_same_v<T, int64_t>) return true;
      return std::trunc(real) >= static_cast<double>(Limits::min()) &&
             real < std::ldexp(1.0, Limits::digits);
    } else {
      return !std::isfinite(real) || std::isfinite(convert<double>(convert<T>(real)));
    }
  });
}

}  // namespace tensel
