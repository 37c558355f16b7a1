#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators pooling_operators() { return {}; }

}  // namespace tensel::onnx
