#pragma once

#include "ops/tape.h"

namespace tensel {

/// Sets the needed input gradients of a recorded primitive. Rules are written in differentiable
/// operations, so higher derivatives follow. What each may read is listed in ops/saved_values.cpp.
void apply_rule(const Primitive& primitive, const BackwardStep& step);

void apply_elementwise_rule(Op op, const BackwardStep& step);

}  // namespace tensel
