#include "tensel/nn/activations.h"

#include "nn/layer_support.h"
#include "tensel/ops/activations.h"
#include "tensel/ops/elementwise.h"

namespace tensel::nn {

ReLU::ReLU() : Layer(stateless("ReLU", "", [](const Tensor& x) { return relu(x); })) {}
ReLU6::ReLU6() : Layer(stateless("ReLU6", "", [](const Tensor& x) { return relu6(x); })) {}
SELU::SELU() : Layer(stateless("SELU", "", [](const Tensor& x) { return selu(x); })) {}
SiLU::SiLU() : Layer(stateless("SiLU", "", [](const Tensor& x) { return silu(x); })) {}
Mish::Mish() : Layer(stateless("Mish", "", [](const Tensor& x) { return mish(x); })) {}
Sigmoid::Sigmoid() : Layer(stateless("Sigmoid", "", [](const Tensor& x) { return sigmoid(x); })) {}
LogSigmoid::LogSigmoid()
    : Layer(stateless("LogSigmoid", "", [](const Tensor& x) { return logsigmoid(x); })) {}
Tanh::Tanh() : Layer(stateless("Tanh", "", [](const Tensor& x) { return tanh(x); })) {}
Softsign::Softsign()
    : Layer(stateless("Softsign", "", [](const Tensor& x) { return softsign(x); })) {}
Hardsigmoid::Hardsigmoid()
    : Layer(stateless("Hardsigmoid", "", [](const Tensor& x) { return hardsigmoid(x); })) {}
Hardswish::Hardswish()
    : Layer(stateless("Hardswish", "", [](const Tensor& x) { return hardswish(x); })) {}

LeakyReLU::LeakyReLU(double negative_slope)
    : Layer(stateless("LeakyReLU", fmt::format("negative_slope={}", negative_slope),
                      [=](const Tensor& x) { return leaky_relu(x, negative_slope); })) {}

ELU::ELU(double alpha)
    : Layer(stateless("ELU", fmt::format("alpha={}", alpha),
                      [=](const Tensor& x) { return elu(x, alpha); })) {}

CELU::CELU(double alpha)
    : Layer(stateless("CELU", fmt::format("alpha={}", alpha),
                      [=](const Tensor& x) { return celu(x, alpha); })) {
  require<ValueError>(alpha != 0, "CELU: alpha must not be 0");
}

Softplus::Softplus(double beta, double threshold)
    : Layer(stateless("Softplus", fmt::format("beta={}, threshold={}", beta, threshold),
                      [=](const Tensor& x) { return softplus(x, beta, threshold); })) {
  require<ValueError>(beta != 0, "Softplus: beta must not be 0");
}

Hardtanh::Hardtanh(double min_val, double max_val)
    : Layer(stateless("Hardtanh", fmt::format("min_val={}, max_val={}", min_val, max_val),
                      [=](const Tensor& x) { return hardtanh(x, min_val, max_val); })) {
  require<ValueError>(min_val < max_val, "Hardtanh: min_val must be below max_val, got {} and {}",
                      min_val, max_val);
}

GLU::GLU(int64_t dim)
    : Layer(stateless("GLU", fmt::format("dim={}", dim),
                      [=](const Tensor& x) { return glu(x, dim); })) {}

Softmax::Softmax(int64_t dim)
    : Layer(stateless("Softmax", fmt::format("dim={}", dim),
                      [=](const Tensor& x) { return softmax(x, dim); })) {}

LogSoftmax::LogSoftmax(int64_t dim)
    : Layer(stateless("LogSoftmax", fmt::format("dim={}", dim),
                      [=](const Tensor& x) { return log_softmax(x, dim); })) {}

GELU::GELU(GeluApproximation approximate)
    : Layer(stateless(
          "GELU",
          approximate == GeluApproximation::Tanh ? "approximate='tanh'" : "approximate='none'",
          [=](const Tensor& x) { return gelu(x, approximate); })) {}

PReLU::PReLU(int64_t num_parameters, double init)
    : Layer("PReLU", fmt::format("num_parameters={}", num_parameters),
            [](const Module& self, const Tensor& x) {
              return prelu(x, self.get_parameter("weight"));
            }) {
  require_at_least("PReLU", "num_parameters", num_parameters, 1);
  add_parameter(*this, "weight", full({num_parameters}, init));
}

}  // namespace tensel::nn
