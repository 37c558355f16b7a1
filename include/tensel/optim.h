#pragma once

#include "tensel/optim/lr_scheduler.h"
#include "tensel/optim/optimizer.h"
#include "tensel/optim/optimizers.h"
