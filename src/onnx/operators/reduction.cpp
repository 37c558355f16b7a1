#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators reduction_operators() { return {}; }

}  // namespace tensel::onnx
