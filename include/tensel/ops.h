#pragma once

#include "tensel/ops/convolution.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/fused.h"
#include "tensel/ops/matmul.h"
#include "tensel/ops/movement.h"
#include "tensel/ops/random.h"
#include "tensel/ops/reduction.h"
#include "tensel/ops/views.h"
