#pragma once

#include "tensel/formats/arrays.h"
#include "tensel/formats/bytes.h"
#include "tensel/formats/checkpoint.h"
#include "tensel/formats/safetensors.h"
