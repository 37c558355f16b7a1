#pragma once

#include "tensel/allocator.h"
#include "tensel/autodiff.h"
#include "tensel/cancel.h"
#include "tensel/compile.h"
#include "tensel/data/batches.h"
#include "tensel/formats.h"
#include "tensel/nn.h"
#include "tensel/onnx.h"
#include "tensel/ops.h"
#include "tensel/optim.h"
#include "tensel/runtime.h"
#include "tensel/tensor.h"
