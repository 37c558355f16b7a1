#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators quantization_operators() { return {}; }

}  // namespace tensel::onnx
