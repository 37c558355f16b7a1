#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators loss_operators() { return {}; }

}  // namespace tensel::onnx
