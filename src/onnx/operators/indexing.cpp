#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators indexing_operators() { return {}; }

}  // namespace tensel::onnx
