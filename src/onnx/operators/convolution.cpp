#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators convolution_operators() { return {}; }

}  // namespace tensel::onnx
