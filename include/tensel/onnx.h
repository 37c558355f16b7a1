#pragma once

#include "tensel/onnx/export.h"
#include "tensel/onnx/model.h"
