#include "tensel/onnx/model.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "formats/file.h"
#include "onnx/interpreter.h"
#include "onnx/signature.h"
#include "onnx/source.h"
#include "onnx/wire/writer.h"
#include "ops/tensor_impl.h"
#include "ops/tracer.h"
#include "tensel/autodiff.h"

namespace tensel::onnx {
namespace {

using Source = Model::Source;

/// The arguments of a call, in the order of a prepared program's inputs.
struct Arguments {
  std::vector<Value> values;
  std::vector<size_t> overridden = {};
};

void require_count(const Source& source, size_t count) {
  if (count == source.inputs.size()) return;
  fail<ValueError>("onnx: the model takes {} inputs ({}), got {}", source.inputs.size(),
                   list_names(source.inputs), count);
}

Arguments in_order(const Source& source, std::span<const Tensor> inputs) {
  require_count(source, inputs.size());
  Arguments arguments;
  for (const Tensor& input : inputs) {
    Value& value = arguments.values.emplace_back();
    if (input.defined()) value = input;
  }
  return arguments;
}

Arguments by_name(const Source& source, const NamedValues& inputs) {
  Arguments arguments{std::vector<Value>(source.inputs.size())};
  std::map<size_t, const Value*> overrides;
  for (const auto& [name, value] : inputs) {
    const auto position = [&name = name](const std::vector<ValueInfo>& infos) -> size_t {
      return std::ranges::find(infos, name, &ValueInfo::name) - infos.begin();
    };
    require<ValueError>(std::ranges::count(inputs, name, &NamedValues::value_type::first) == 1,
                        "onnx: input '{}' is given twice", name);
    if (const size_t i = position(source.inputs); i < source.inputs.size()) {
      arguments.values[i] = value;
    } else if (const size_t j = position(source.overridable); j < source.overridable.size()) {
      overrides[j] = &value;
    } else {
      fail<ValueError>("onnx: the model has no input '{}'; it takes {}", name,
                       list_names(source.inputs));
    }
  }
  for (const auto& [index, value] : overrides) {
    arguments.overridden.push_back(index);
    arguments.values.push_back(*value);
  }
  return arguments;
}

std::vector<Value> interpret(const Model& model, const Source& source, Arguments arguments,
                             bool uses_plans) {
  const size_t required = source.inputs.size();
  for (size_t i = 0; i < arguments.values.size(); ++i) {
    require_match(
        i < required ? source.inputs[i] : source.overridable[arguments.overridden[i - required]],
        arguments.values[i]);
  }
  const Program& program = source.prepared(arguments.overridden).program;
  std::vector<Value> results =
      Interpreter(program, model, uses_plans).call(program.main, std::move(arguments.values));
  for (size_t i = 0; i < results.size(); ++i) {
    require<ValueError>(results[i].index() != 0 || source.outputs[i].is_optional,
                        "onnx: the graph gives no value for its output '{}'",
                        source.outputs[i].name);
    for (Tensor& tensor : tensors_of(results[i])) {
      if (is_constant(tensor)) tensor = tensor.clone();
    }
  }
  return results;
}

std::vector<Tensor> as_tensors(const Source& source, const std::vector<Value>& values) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < values.size(); ++i) {
    require<TypeError>(!std::holds_alternative<Sequence>(values[i]),
                       "onnx: output '{}' is a sequence, so use forward_values or run_values",
                       source.outputs[i].name);
    tensors.push_back(values[i].index() == 0 ? Tensor() : std::get<Tensor>(values[i]));
  }
  return tensors;
}

/// Makes a result of `run` row-major, and no view of an input, a weight or another result.
void make_private(Tensor& tensor) {
  if (tensor.impl().use_count() == 1 && impl_of(tensor).storage.use_count() == 1 &&
      tensor.is_writable() && tensor.is_contiguous())
    return;
  tensor = tensor.is_contiguous() ? tensor.clone() : tensor.contiguous();
}

void run_plan(const Model& model, const Source& source, const std::vector<size_t>& overridden,
              const PlanCache& plans, std::span<const Tensor> inputs,
              std::vector<Tensor>& outputs) {
  const auto body = [&](std::span<const Tensor> traced, std::vector<Tensor>& results) {
    Arguments arguments{{traced.begin(), traced.end()}, overridden};
    results = as_tensors(source, interpret(model, source, std::move(arguments), false));
    std::ranges::for_each(results, make_private);
    return int64_t{0};
  };
  const auto node_by_node = [&] {
    interpret(model, source, {{inputs.begin(), inputs.end()}, overridden}, false);
  };
  naming_the_node([&] { plans.call(body, inputs, outputs); }, node_by_node);
}

void require_room(const ValueInfo& declared, const Tensor& result, const Tensor& output) {
  const std::string& name = declared.name;
  require<ValueError>(result.defined(), "onnx: the optional output '{}' is absent, so use run",
                      name);
  require<ValueError>(output.defined() && output.is_writable(),
                      "onnx: output '{}' needs a writable tensor", name);
  require<TypeError>(output.dtype() == result.dtype(), "onnx: output '{}' is {}, got room for {}",
                     name, result.dtype(), output.dtype());
  require<ShapeError>(output.shape() == result.shape(),
                      "onnx: output '{}' has shape {}, got room for {}", name, result.shape(),
                      output.shape());
}

/// Between blocks of the host's memory, this needs no kernel and so no cache.
void deliver(const Tensor& result, const Tensor& output) {
  if (is_tracing() || !output.is_contiguous() || output.device() != Device() ||
      result.device() != Device()) {
    const NoGrad no_grad;
    output.copy_(result);
  } else if (const int64_t bytes = result.numel() * layout_of(result).element_bytes(); bytes > 0) {
    require_value(*impl_of(output).storage);
    std::memcpy(impl_of(output).data(), impl_of(result).data(), static_cast<size_t>(bytes));
    impl_of(output).storage->mark_written();
  }
}

std::vector<Value> infer(const Model& model, const Source& source, Arguments arguments) {
  const NoGrad no_grad;
  const std::optional<PlanCache>& plans = source.prepared(arguments.overridden).plans;
  const auto is_tensor = [](const Value& value) { return std::holds_alternative<Tensor>(value); };
  if (plans && std::ranges::all_of(arguments.values, is_tensor)) {
    std::vector<Tensor> inputs;
    for (const Value& value : arguments.values) inputs.push_back(std::get<Tensor>(value));
    std::vector<Tensor> outputs;
    run_plan(model, source, arguments.overridden, *plans, inputs, outputs);
    return {outputs.begin(), outputs.end()};
  }
  std::vector<Value> results = interpret(model, source, std::move(arguments), !is_tracing());
  for (Value& result : results) std::ranges::for_each(tensors_of(result), make_private);
  return results;
}

/// Gives the tensor that now stands where one was loaded.
class CurrentWeights {
 public:
  CurrentWeights(const Model& model, const Source& source) {
    for (const SlotInfo& slot : source.program.slots) {
      if (!slot.is_weight()) continue;
      current_[std::get<Tensor>(slot.value).impl().get()] = slot.kind == SlotInfo::Kind::Parameter
                                                                ? model.get_parameter(slot.name)
                                                                : model.get_buffer(slot.name);
    }
  }

  Tensor operator()(const Tensor& loaded) const {
    const auto found = current_.find(loaded.impl().get());
    return found != current_.end() ? found->second : loaded;
  }

 private:
  std::unordered_map<const TensorImpl*, Tensor> current_;
};

}  // namespace

Model::Model(std::shared_ptr<const Source> source)
    : nn::Module("OnnxModel", fmt::format("inputs: {}; outputs: {}", list_names(source->inputs),
                                          list_names(source->outputs))),
      source_(std::move(source)) {
  // These are other handles, so that the source keeps the dtypes and shapes of the file.
  for (const SlotInfo& slot : source_->program.slots) {
    if (slot.kind == SlotInfo::Kind::Parameter)
      set_parameter(slot.name, std::get<Tensor>(slot.value).detach().requires_grad_());
    if (slot.kind == SlotInfo::Kind::Buffer)
      set_buffer(slot.name, std::get<Tensor>(slot.value).detach());
  }
}

Tensor Model::only_output(const std::vector<Tensor>& outputs) {
  require<ValueError>(outputs.size() == 1, "onnx: the model has {} outputs, so use forward",
                      outputs.size());
  return outputs[0];
}

std::vector<Tensor> Model::forward(const std::vector<Tensor>& inputs) const {
  return as_tensors(*source_, interpret(*this, *source_, in_order(*source_, inputs), false));
}

std::vector<Value> Model::forward_values(const NamedValues& inputs) const {
  return interpret(*this, *source_, by_name(*source_, inputs), false);
}

std::vector<Tensor> Model::run(const StateDict& inputs) const {
  return as_tensors(*source_, run_values({inputs.begin(), inputs.end()}));
}

void Model::run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) const {
  require_count(*source_, inputs.size());
  outputs.clear();
  if (const std::optional<PlanCache>& plans = source_->prepared().plans) {
    const NoGrad no_grad;
    run_plan(*this, *source_, {}, *plans, inputs, outputs);
  } else {
    outputs = as_tensors(*source_, infer(*this, *source_, in_order(*source_, inputs)));
  }
}

void Model::run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  if (outputs.size() != source_->outputs.size()) {
    fail<ValueError>("onnx: the model gives {} outputs ({}), got room for {}",
                     source_->outputs.size(), list_names(source_->outputs), outputs.size());
  }
  tensel::detail::ResultBuffer results;
  run(inputs, results.tensors);
  for (size_t i = 0; i < outputs.size(); ++i)
    require_room(source_->outputs[i], results.tensors[i], outputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i) deliver(results.tensors[i], outputs[i]);
}

bool Model::is_one_plan() const { return source_->prepared().plans.has_value(); }

std::vector<Value> Model::run_values(const NamedValues& inputs) const {
  return infer(*this, *source_, by_name(*source_, inputs));
}

Plan Model::plan() const {
  if (const std::optional<PlanCache>& plans = source_->prepared().plans) return plans->plan();
  fail<ValueError>(
      "onnx: the model has no single plan, because it takes or gives sequences or "
      "optionals, or its shapes or branches depend on data");
}

const std::vector<ValueInfo>& Model::inputs() const { return source_->inputs; }
const std::vector<ValueInfo>& Model::overridable_inputs() const { return source_->overridable; }
const std::vector<ValueInfo>& Model::outputs() const { return source_->outputs; }

std::vector<std::string> Model::value_names() const {
  std::vector<std::string> names;
  for (const wire::Node& node : source_->file.model.graph.nodes)
    std::ranges::remove_copy(node.outputs, std::back_inserter(names), "");
  return names;
}

const std::vector<std::pair<std::string, std::string>>& Model::metadata() const {
  return source_->file.model.metadata;
}

void Model::save(const std::string& path, const WriteOptions& options) const {
  wire::require_new_keys("onnx.save", metadata(), options.metadata);
  wire::Document document = source_->file.document;
  wire::add_metadata(document, options.metadata);
  naming_file("onnx.save", path,
              [&] { document.save(path, CurrentWeights(*this, *source_), options.external_data); });
}

std::string Model::to_bytes() const {
  return naming_file("onnx.save", "<bytes>", [&] {
    return source_->file.document.serialize(CurrentWeights(*this, *source_));
  });
}

}  // namespace tensel::onnx
