#include "onnx/operators/operator.h"

namespace tensel::onnx {

Operators resampling_operators() { return {}; }

}  // namespace tensel::onnx
