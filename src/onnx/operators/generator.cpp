#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators generator_operators() { return {}; }

}  // namespace tensel::onnx
