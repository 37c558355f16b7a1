#pragma once

#include <functional>
#include <string>

#include "tensel/nn/module.h"
#include "tensel/ops/losses.h"

namespace tensel::nn {

/// A module that calls one of the functions of "tensel/ops/losses.h". Weights become buffers.
class TENSEL_API Loss : public Module {
 public:
  Tensor operator()(const Tensor& input, const Tensor& target) const {
    guard_entries();
    return function_(*this, input, target);
  }

 protected:
  using Function = std::function<Tensor(const Module& self, const Tensor&, const Tensor&)>;
  Loss(std::string type_name, Reduction reduction, Function function);

 private:
  Function function_;
};

struct TENSEL_API CrossEntropyLoss : Loss {
  explicit CrossEntropyLoss(const CrossEntropyOptions& options = {});
};
struct TENSEL_API NLLLoss : Loss {
  explicit NLLLoss(const NllLossOptions& options = {});
};
struct TENSEL_API MSELoss : Loss {
  explicit MSELoss(Reduction reduction = Reduction::Mean);
};
struct TENSEL_API L1Loss : Loss {
  explicit L1Loss(Reduction reduction = Reduction::Mean);
};
struct TENSEL_API HuberLoss : Loss {
  explicit HuberLoss(Reduction reduction = Reduction::Mean, double delta = 1);
};
struct TENSEL_API SmoothL1Loss : Loss {
  explicit SmoothL1Loss(Reduction reduction = Reduction::Mean, double beta = 1);
};
struct TENSEL_API KLDivLoss : Loss {
  explicit KLDivLoss(Reduction reduction = Reduction::Mean, bool log_target = false);
};
struct TENSEL_API BCELoss : Loss {
  explicit BCELoss(const BinaryCrossEntropyOptions& options = {});
};
struct TENSEL_API BCEWithLogitsLoss : Loss {
  explicit BCEWithLogitsLoss(const BinaryCrossEntropyWithLogitsOptions& options = {});
};

}  // namespace tensel::nn
