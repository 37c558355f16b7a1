#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators elementwise_operators() { return {}; }

}  // namespace tensel::onnx
