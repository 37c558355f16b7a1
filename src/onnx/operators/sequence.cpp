#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators sequence_operators() { return {}; }

}  // namespace tensel::onnx
