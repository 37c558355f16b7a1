#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators detection_operators() { return {}; }

}  // namespace tensel::onnx
