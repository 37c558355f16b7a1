#pragma once

#include <cstdint>
#include <string_view>

#include "onnx/operators/operator.h"

namespace tensel::onnx {

/// Null if no row of any family serves that version.
const Operator* find_operator(std::string_view name, int64_t opset);

/// The role of an input, or nothing if the operator takes fewer.
std::optional<Role> role_of(const Operator& op, size_t input);
bool understands(const Operator& op, std::string_view attribute);

}  // namespace tensel::onnx
