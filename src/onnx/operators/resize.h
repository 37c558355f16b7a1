#pragma once

#include "onnx/operators/operator.h"

namespace tensel::onnx {

/// Resize from version 11 on.
void resize(Context& context);

/// Upsample, and Resize at version 10.
void upsample(Context& context);

}  // namespace tensel::onnx
