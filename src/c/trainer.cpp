#include "c/handles.h"
#include "tensel/grad_mode.h"
#include "tensel/ops/losses.h"
#include "tensel/optim/optimizers.h"

namespace tensel::c {
namespace {

using LossFunction = Tensor (*)(const Tensor& output, const Tensor& target);

LossFunction loss_function(tensel_loss loss) {
  switch (loss) {
    case TENSEL_LOSS_CROSS_ENTROPY:
      return [](const Tensor& x, const Tensor& y) { return cross_entropy(x, y); };
    case TENSEL_LOSS_BCE_WITH_LOGITS:
      return
          [](const Tensor& x, const Tensor& y) { return binary_cross_entropy_with_logits(x, y); };
    case TENSEL_LOSS_MSE: return [](const Tensor& x, const Tensor& y) { return mse_loss(x, y); };
    case TENSEL_LOSS_L1: return [](const Tensor& x, const Tensor& y) { return l1_loss(x, y); };
    case TENSEL_LOSS_OUTPUT: return [](const Tensor& x, const Tensor&) { return x.mean(); };
    default: fail<ValueError>("tensel_trainer_create: {} is not the number of a loss", loss);
  }
}

optim::Optimizer make_optimizer(tensel_optimizer kind, const std::vector<Tensor>& parameters) {
  switch (kind) {
    case TENSEL_SGD: return optim::SGD(parameters);
    case TENSEL_ADAM: return optim::Adam(parameters);
    case TENSEL_ADAMW: return optim::AdamW(parameters);
    case TENSEL_RMSPROP: return optim::RMSprop(parameters);
    default: fail<ValueError>("tensel_trainer_create: {} is not the number of an optimiser", kind);
  }
}

}  // namespace
}  // namespace tensel::c

struct tensel_trainer {
  using Tensor = tensel::Tensor;

  /// Takes the model's inputs and then the target.
  Tensor eager_step(std::span<const Tensor> batch) const {
    optimizer.zero_grad();
    const std::vector<Tensor> outputs = model->module.forward({batch.begin(), batch.end() - 1});
    Tensor loss = loss_of(outputs.at(0), batch.back());
    loss.backward();
    optimizer.step();
    return loss;
  }

  Tensor step(std::span<const Tensor> batch) const {
    if (!can_compile) return eager_step(batch);
    const auto body = [&](std::span<const Tensor> traced, std::vector<Tensor>& results) {
      results.push_back(eager_step(traced));
      return int64_t{0};
    };
    tensel::detail::ResultBuffer results;
    plans.call(body, batch, results.tensors);
    return results.tensors[0];
  }

  std::shared_ptr<tensel::c::SharedModel> model;
  Tensor (*loss_of)(const Tensor& output, const Tensor& target);
  bool takes_target;
  tensel::optim::Optimizer optimizer;
  bool can_compile = model->module.is_one_plan();
  tensel::PlanCache plans{tensel::CompileOptions()};
};

namespace tensel::c {
extern "C" {

TENSEL_API tensel_status tensel_trainer_create(tensel_model* model, tensel_loss loss,
                                               tensel_optimizer optimizer, tensel_trainer** out) {
  return guarded([&, function = __func__] {
    TENSEL_GIVEN(out);
    const std::shared_ptr<SharedModel>& shared = shared_model(*TENSEL_GIVEN(model));
    *out = new tensel_trainer{shared, loss_function(loss), loss != TENSEL_LOSS_OUTPUT,
                              make_optimizer(optimizer, shared->module.parameters())};
  });
}

TENSEL_API tensel_status tensel_trainer_set_option(tensel_trainer* trainer, const char* name,
                                                   double value) {
  return guarded([&, function = __func__] {
    TENSEL_GIVEN(trainer)->optimizer.param_groups()[0].set_option(TENSEL_GIVEN(name), value);
  });
}

TENSEL_API tensel_status tensel_trainer_step(tensel_trainer* trainer, tensel_tensor* const* inputs,
                                             size_t input_count, const tensel_tensor* target,
                                             double* loss) {
  return guarded([&, function = __func__] {
    const bool takes_target = TENSEL_GIVEN(trainer)->takes_target;
    require<ValueError>(takes_target == (target != nullptr), "{}: this loss takes {} target",
                        function, takes_target ? "a" : "no");
    const CancelScope cancel_scope = trainer->model->cancel_scope();
    const GradMode grad_mode(true);
    detail::ResultBuffer batch;
    append_tensors(function, inputs, input_count, batch.tensors);
    batch.tensors.push_back(takes_target ? target->value : Tensor());
    const auto value = trainer->step(batch.tensors).item<double>();
    if (loss != nullptr) *loss = value;
  });
}

TENSEL_API void tensel_trainer_free(tensel_trainer* trainer) { delete trainer; }

}  // extern "C"
}  // namespace tensel::c
