#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators activation_operators() { return {}; }

}  // namespace tensel::onnx
