#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators recurrent_operators() { return {}; }

}  // namespace tensel::onnx
