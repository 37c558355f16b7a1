#pragma once

#include "tensel/onnx/model.h"
