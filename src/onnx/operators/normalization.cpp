#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators normalization_operators() { return {}; }

}  // namespace tensel::onnx
