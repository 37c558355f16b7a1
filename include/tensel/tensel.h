#pragma once

#include "tensel/allocator.h"
#include "tensel/autodiff.h"
#include "tensel/compile.h"
#include "tensel/ops.h"
#include "tensel/runtime.h"
#include "tensel/tensor.h"
