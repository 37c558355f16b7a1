#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators signal_operators() { return {}; }

}  // namespace tensel::onnx
