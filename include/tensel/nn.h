#pragma once

#include "tensel/nn/activations.h"
#include "tensel/nn/attention.h"
#include "tensel/nn/basic.h"
#include "tensel/nn/clip_grad.h"
#include "tensel/nn/containers.h"
#include "tensel/nn/convolution.h"
#include "tensel/nn/init.h"
#include "tensel/nn/losses.h"
#include "tensel/nn/module.h"
#include "tensel/nn/normalization.h"
#include "tensel/nn/pooling.h"
#include "tensel/nn/recurrent.h"
