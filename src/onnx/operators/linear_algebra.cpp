#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators linear_algebra_operators() { return {}; }

}  // namespace tensel::onnx
