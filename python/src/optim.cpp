#include <tensel/optim.h>

#include <functional>

#include "bindings.h"
#include "state.h"

namespace tensel::python {

using optim::Optimizer;
using optim::ParamGroup;
using optim::lr_scheduler::LRScheduler;

/// Any optimiser, with the means to add a group whose options are in a dict.
struct AnyOptimizer : Optimizer {
  using AddGroup = std::function<void(const std::vector<Tensor>&, nb::handle)>;
  AnyOptimizer(const Optimizer& optimizer, AddGroup add)
      : Optimizer(optimizer), add_param_group(std::move(add)) {}

  AddGroup add_param_group;
};

TENSEL_CONVERSION(AnyOptimizer, to_bound<AnyOptimizer>, "Optimizer", is_bound<AnyOptimizer>);
TENSEL_CONVERSION(ParamGroup, to_bound<ParamGroup>, "ParamGroup", is_bound<ParamGroup>);
TENSEL_CONVERSION(LRScheduler, to_bound<LRScheduler>, "Scheduler", is_bound<LRScheduler>);

namespace {

namespace schedules = optim::lr_scheduler;

double real(nb::handle options, const char* name) { return to_real(options[name]); }
bool flag(nb::handle options, const char* name) { return real(options, name) != 0; }

optim::SGDOptions sgd_options(nb::handle options) {
  return {real(options, "lr"),           real(options, "momentum"), real(options, "dampening"),
          real(options, "weight_decay"), flag(options, "nesterov"), flag(options, "maximize")};
}

template <class Options>
Options adam_options(nb::handle options) {
  return {real(options, "lr"),      {real(options, "beta1"), real(options, "beta2")},
          real(options, "eps"),     real(options, "weight_decay"),
          flag(options, "amsgrad"), flag(options, "maximize")};
}

optim::RMSpropOptions rmsprop_options(nb::handle options) {
  return {real(options, "lr"),           real(options, "alpha"),    real(options, "eps"),
          real(options, "weight_decay"), real(options, "momentum"), flag(options, "centered"),
          flag(options, "maximize")};
}

/// `groups` holds pairs of parameters and options.
template <class Rule, auto read_options>
nb::object make_optimizer(nb::handle groups) {
  std::vector<optim::Group<decltype(read_options(groups))>> converted;
  for (const nb::handle group : groups) {
    converted.push_back({to_tensors(group[0]), read_options(group[1])});
  }
  const Rule optimizer(converted);
  return nb::cast(
      AnyOptimizer{optimizer, [optimizer](const std::vector<Tensor>& params, nb::handle options) {
                     optimizer.add_param_group(params, read_options(options));
                   }});
}

#define TENSEL_GROUPS "(groups: list[tuple[list[Tensor], dict[str, _float]]]) -> Optimizer"

void bind_optimizers(nb::module_& module, nb::handle scope) {
  define_in(nb::class_<ParamGroup>(module, "ParamGroup"),
            {
                {"option_names(self) -> list[str]",
                 [](const ParamGroup& self) { return to_list(self.option_names()); }},
                {"option(self, name) -> _float",
                 [](const ParamGroup& self, const std::string& name) { return self.option(name); }},
                {"set_option(self, name, value) -> None",
                 [](const ParamGroup& self, const std::string& name, double value) {
                   self.set_option(name, value);
                 }},
                {"lr_tensor(self)", [](const ParamGroup& self) { return self.lr_tensor(); }},
                {"initial_lr_tensor(self)",
                 [](const ParamGroup& self) { return self.initial_lr_tensor(); }},
            });
  define_in(nb::class_<AnyOptimizer, Stateful>(module, "Optimizer"),
            {
                {"step(self) -> None", [](const AnyOptimizer& self) { self.step(); }},
                {"zero_grad(self) -> None", [](const AnyOptimizer& self) { self.zero_grad(); }},
                {"param_group(self, index) -> ParamGroup",
                 [](const AnyOptimizer& self, int64_t index) {
                   return nb::cast(ParamGroup(self.param_groups().at(static_cast<size_t>(index))));
                 }},
                {"add_param_group(self, params, options: dict[str, _float]) -> None",
                 [](const AnyOptimizer& self, const std::vector<Tensor>& params,
                    nb::handle options) { self.add_param_group(params, options); }},
            });
  define_in(
      scope,
      {
          {"SGD" TENSEL_GROUPS, make_optimizer<optim::SGD, sgd_options>},
          {"Adam" TENSEL_GROUPS, make_optimizer<optim::Adam, adam_options<optim::AdamOptions>>},
          {"AdamW" TENSEL_GROUPS, make_optimizer<optim::AdamW, adam_options<optim::AdamWOptions>>},
          {"RMSprop" TENSEL_GROUPS, make_optimizer<optim::RMSprop, rmsprop_options>},
      });
}

template <class Schedule, class... Parameters>
nb::object make_scheduler(const AnyOptimizer& optimizer, Parameters... arguments) {
  return nb::cast(LRScheduler(Schedule(optimizer, arguments...)));
}

nb::object make_lambda_scheduler(const AnyOptimizer& optimizer, nb::handle functions) {
  std::vector<schedules::LambdaLR::Function> converted;
  for (const nb::handle function : functions) {
    converted.emplace_back([kept = keep(function)](int64_t epoch) {
      const nb::gil_scoped_acquire gil;
      return to_real(nb::handle(kept.get())(epoch));
    });
  }
  return make_scheduler<schedules::LambdaLR>(optimizer, converted);
}

void bind_schedulers(nb::module_& module, nb::handle scope) {
  define_in(
      nb::class_<LRScheduler, Stateful>(module, "Scheduler"),
      {
          {"step(self) -> None", [](const LRScheduler& self) { self.step(); }},
          {"last_epoch(self) -> _int", [](const LRScheduler& self) { return self.last_epoch(); }},
      });
  define_in(scope,
            {
                {"StepLR(optimizer, step_size, gamma) -> Scheduler",
                 make_scheduler<schedules::StepLR, int64_t, double>},
                {"MultiStepLR(optimizer, milestones, gamma) -> Scheduler",
                 make_scheduler<schedules::MultiStepLR, std::vector<int64_t>, double>},
                {"ExponentialLR(optimizer, gamma) -> Scheduler",
                 make_scheduler<schedules::ExponentialLR, double>},
                {"CosineAnnealingLR(optimizer, T_max, eta_min) -> Scheduler",
                 make_scheduler<schedules::CosineAnnealingLR, int64_t, double>},
                {"ConstantLR(optimizer, factor, total_iters) -> Scheduler",
                 make_scheduler<schedules::ConstantLR, double, int64_t>},
                {"LinearLR(optimizer, start_factor, end_factor, total_iters) -> Scheduler",
                 [](const AnyOptimizer& optimizer, double start, double end, int64_t total_iters) {
                   return make_scheduler<schedules::LinearLR>(
                       optimizer, schedules::LinearLROptions{start, end, total_iters});
                 }},
                {"LambdaLR(optimizer, lr_lambdas) -> Scheduler", make_lambda_scheduler},
                {"SequentialLR(optimizer, schedulers, milestones) -> Scheduler",
                 [](const AnyOptimizer& optimizer, nb::handle schedulers,
                    const std::vector<int64_t>& milestones) {
                   std::vector<LRScheduler> parts;
                   for (const nb::handle part : schedulers)
                     parts.push_back(nb::cast<const LRScheduler&>(part));
                   return make_scheduler<schedules::SequentialLR>(optimizer, parts, milestones);
                 }},
            });
}

}  // namespace

void bind_optim(nb::module_& module) {
  const nb::handle scope =
      module.def_submodule("optim", "The constructors of the C++ optimisers and schedules.")
          .release();
  bind_optimizers(module, scope);
  bind_schedulers(module, scope);
}

}  // namespace tensel::python
