#pragma once

#include <array>
#include <vector>

#include "tensel/optim/optimizer.h"

namespace tensel::optim {

// The updates are PyTorch's. A parameter is a floating-point leaf, and is in one group only. State
// has the parameter's dtype, or float32 for a 16-bit parameter.

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool maximize = false;
};

/// Gradient descent, with optional momentum.
class TENSEL_API SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& params, const SGDOptions& options = {});
  explicit SGD(const std::vector<Group<SGDOptions>>& groups);
  void add_param_group(const std::vector<Tensor>& params, const SGDOptions& options) const;
};

struct AdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;
  bool maximize = false;
};

/// Adam, with the weight decay added to the gradient.
class TENSEL_API Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& params, const AdamOptions& options = {});
  explicit Adam(const std::vector<Group<AdamOptions>>& groups);
  void add_param_group(const std::vector<Tensor>& params, const AdamOptions& options) const;
};

struct AdamWOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
  bool maximize = false;
};

/// Adam, with the weight decay applied to the parameter itself.
class TENSEL_API AdamW : public Optimizer {
 public:
  explicit AdamW(const std::vector<Tensor>& params, const AdamWOptions& options = {});
  explicit AdamW(const std::vector<Group<AdamWOptions>>& groups);
  void add_param_group(const std::vector<Tensor>& params, const AdamWOptions& options) const;
};

struct RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
  bool maximize = false;
};

/// Divides the gradient by the root of its square's moving average.
class TENSEL_API RMSprop : public Optimizer {
 public:
  explicit RMSprop(const std::vector<Tensor>& params, const RMSpropOptions& options = {});
  explicit RMSprop(const std::vector<Group<RMSpropOptions>>& groups);
  void add_param_group(const std::vector<Tensor>& params, const RMSpropOptions& options) const;
};

}  // namespace tensel::optim
