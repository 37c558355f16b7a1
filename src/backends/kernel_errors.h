#pragma once

#include <cstdint>
#include <string_view>

#include "core/check.h"

// The errors that depend on a tensor's values, in the same words on every device.

namespace tensel {

[[noreturn]] inline void throw_bad_index(std::string_view operation, int64_t index, int64_t axis,
                                         int64_t size) {
  fail<IndexError>("{}: index {} is out of range for dim {} of size {}", operation, index, axis,
                   size);
}

[[noreturn]] inline void throw_bad_class(int64_t target, int64_t classes) {
  fail<IndexError>("cross_entropy: a class must be in [0, {}), got {}", classes, target);
}

[[noreturn, gnu::cold]] void throw_division_by_zero(std::integral auto dividend) {
  fail<ValueError>("integer division: the divisor must not be 0, got {} / 0", dividend);
}

}  // namespace tensel
