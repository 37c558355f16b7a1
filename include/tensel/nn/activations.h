#pragma once

#include "tensel/nn/module.h"
#include "tensel/ops/fused.h"

namespace tensel::nn {

// Each calls the function of the same name in lower case.

struct TENSEL_API ReLU : Layer {
  ReLU();
};
struct TENSEL_API ReLU6 : Layer {
  ReLU6();
};
struct TENSEL_API LeakyReLU : Layer {
  explicit LeakyReLU(double negative_slope = 0.01);
};
struct TENSEL_API PReLU : Layer {
  explicit PReLU(int64_t num_parameters = 1, double init = 0.25);
};
struct TENSEL_API ELU : Layer {
  explicit ELU(double alpha = 1);
};
struct TENSEL_API CELU : Layer {
  explicit CELU(double alpha = 1);
};
struct TENSEL_API SELU : Layer {
  SELU();
};
struct TENSEL_API GELU : Layer {
  explicit GELU(GeluApproximation approximate = GeluApproximation::None);
};
struct TENSEL_API SiLU : Layer {
  SiLU();
};
struct TENSEL_API Mish : Layer {
  Mish();
};
struct TENSEL_API Sigmoid : Layer {
  Sigmoid();
};
struct TENSEL_API LogSigmoid : Layer {
  LogSigmoid();
};
struct TENSEL_API Tanh : Layer {
  Tanh();
};
struct TENSEL_API Softplus : Layer {
  explicit Softplus(double beta = 1, double threshold = 20);
};
struct TENSEL_API Softsign : Layer {
  Softsign();
};
struct TENSEL_API Hardtanh : Layer {
  explicit Hardtanh(double min_val = -1, double max_val = 1);
};
struct TENSEL_API Hardsigmoid : Layer {
  Hardsigmoid();
};
struct TENSEL_API Hardswish : Layer {
  Hardswish();
};
struct TENSEL_API GLU : Layer {
  explicit GLU(int64_t dim = -1);
};
struct TENSEL_API Softmax : Layer {
  explicit Softmax(int64_t dim = -1);
};
struct TENSEL_API LogSoftmax : Layer {
  explicit LogSoftmax(int64_t dim = -1);
};

}  // namespace tensel::nn
