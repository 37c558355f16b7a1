#pragma once

#include <string_view>

#include "tensel/tensor.h"

namespace tensel::onnx {

/// An activation that both an operator and a recurrent layer can name.
struct Activation {
  std::string_view name;
  Tensor (*function)(const Tensor& x, double alpha, double beta);
  /// 1 if it takes alpha, 2 if it takes beta too.
  int parameter_count = 0;
  float alpha = 0;
  float beta = 0;

  Tensor operator()(const Tensor& x) const { return function(x, alpha, beta); }
};

/// The activation with its default parameters. The case of the name does not matter.
Activation activation_named(std::string_view name);

}  // namespace tensel::onnx
