#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensel/compile.h"
#include "tensel/error.h"
#include "tensel/function_ref.h"
#include "tensel/nn/module.h"
#include "tensel/state_dict.h"

namespace tensel::onnx {

/// A dimension whose size may differ from the example's.
struct DynamicAxis {
  /// The name of an input. For an output, this only names a size that varies.
  std::string tensor = "input";
  int64_t dim = 0;
  /// Dimensions of one name have one size.
  std::string name = {};
  /// The model need only be right for sizes in this range.
  int64_t min = 0;
  int64_t max = INT64_MAX;
};

struct ExportOptions {
  /// Names that are not given are "input" and "output", or "input_0", "input_1", ... for several.
  std::vector<std::string> input_names = {};
  std::vector<std::string> output_names = {};
  std::vector<DynamicAxis> dynamic_axes = {};
  /// From 14 to 25. An operator that the set lacks is written in simpler ones. The default is the
  /// oldest set from 18 on that lacks none.
  std::optional<int64_t> opset_version = {};
  /// Keys, which must differ, and their values.
  std::vector<std::pair<std::string, std::string>> metadata = {};
};

/// From inputs to outputs. Undefined outputs are left out.
using Function = FunctionRef<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Writes what `function` computes from tensors of the shapes and dtypes of `inputs`, and replaces
/// the file atomically. Captured tensors that are in `state` keep their names. The weights of a
/// model of over 2 GB go to a file beside it.
///
/// The function is traced as by `compile`, several times if there are dynamic axes, and no tensor
/// changes. What the model could not repeat faithfully is a TraceError.
TENSEL_API void save(const StateDict& state, Function function, const std::vector<Tensor>& inputs,
                     const std::string& path, const ExportOptions& options = {});

/// The bytes that `save` would write. A FileError if they would pass 2 GB.
TENSEL_API std::string serialize(const StateDict& state, Function function,
                                 const std::vector<Tensor>& inputs,
                                 const ExportOptions& options = {});

namespace detail {

TENSEL_API void save_module(const nn::Module& module, Function function,
                            const std::vector<Tensor>& inputs, const std::string& path,
                            const ExportOptions& options);

inline constexpr size_t kMostArguments = 8;

/// Calls `function` with each input as an argument, or else with the vector.
template <class F, class... Arguments>
std::vector<Tensor> call_with(F& function, const std::vector<Tensor>& inputs,
                              const Arguments&... arguments) {
  constexpr size_t kCount = sizeof...(Arguments);
  std::vector<Tensor> outputs;
  if constexpr (std::invocable<F&, const Arguments&...>) {
    if (inputs.size() == kCount) {
      tensel::detail::append_results(function(arguments...), outputs);
      return outputs;
    }
  }
  if constexpr (kCount < kMostArguments) {
    if (kCount < inputs.size()) return call_with(function, inputs, arguments..., inputs[kCount]);
  }
  if constexpr (std::invocable<F&, const std::vector<Tensor>&>) {
    tensel::detail::append_results(function(inputs), outputs);
    return outputs;
  }
  throw ValueError("export: the function cannot be called with " + std::to_string(inputs.size()) +
                   " tensors");
}

}  // namespace detail

/// Saves `function`, which uses `module`: its parameters and buffers keep their names, and it is in
/// eval mode meanwhile. The function takes tensors, or one vector of them, and returns a tensor, or
/// a tuple, array or vector of them.
template <class F>
void save(const nn::Module& module, F function, const std::vector<Tensor>& inputs,
          const std::string& path, const ExportOptions& options = {}) {
  const auto call = [&](const std::vector<Tensor>& traced) {
    return detail::call_with(function, traced);
  };
  detail::save_module(module, call, inputs, path, options);
}

/// Saves a module that can itself be called so: `save(net, {example}, "net.onnx")`.
template <std::derived_from<nn::Module> M>
void save(const M& module, const std::vector<Tensor>& inputs, const std::string& path,
          const ExportOptions& options = {}) {
  if constexpr (requires {
                  { module.forward(inputs) } -> std::same_as<std::vector<Tensor>>;
                }) {
    const auto forward = [&](const std::vector<Tensor>& traced) { return module.forward(traced); };
    detail::save_module(module, forward, inputs, path, options);
  } else {
    save(module, module, inputs, path, options);
  }
}

}  // namespace tensel::onnx
