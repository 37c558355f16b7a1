#pragma once

#include <span>
#include <vector>

#include "onnx/wire/model.h"
#include "tensel/onnx/model.h"

namespace tensel::onnx {

ValueInfo describe(const std::string& name, const wire::Type& type);

/// Throws unless the value has the declared kind, dtype, rank and fixed sizes.
void require_match(const ValueInfo& declared, const Value& value);

/// Such as "'x', 'mask'".
std::string list_names(std::span<const ValueInfo> infos);

}  // namespace tensel::onnx
