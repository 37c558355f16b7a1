#pragma once

#include "tensel/onnx/export.h"
#include "tensel/onnx/model.h"
#include "tensel/onnx/summary.h"
