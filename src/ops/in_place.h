#pragma once

#include <string_view>

#include "tensel/tensor.h"

namespace tensel {

/// Throws unless each element of `destination` can be written.
void require_writable(std::string_view operation, const Tensor& destination);

/// True if writing `source` to `destination` must be recorded for differentiation.
bool is_differentiable_write(const Tensor& destination, const Tensor& source);

}  // namespace tensel
