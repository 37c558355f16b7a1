#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators shape_operators() { return {}; }

}  // namespace tensel::onnx
