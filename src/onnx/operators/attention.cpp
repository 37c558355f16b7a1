#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators attention_operators() { return {}; }

}  // namespace tensel::onnx
