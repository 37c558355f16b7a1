#include <algorithm>
#include <string>

#include "c/handles.h"
#include "tensel/grad_mode.h"

namespace tensel::c {

/// Owns what a tensel_value_info points to.
class Description {
 public:
  explicit Description(onnx::ValueInfo info) : info_(std::move(info)) {
    if (!info_.shape) return;
    for (const onnx::Dimension& dimension : *info_.shape) {
      sizes_.push_back(dimension.size.value_or(-1));
      size_names_.push_back(dimension.name.c_str());
    }
  }
  Description(Description&&) = default;

  tensel_value_info view() const {
    return {info_.name.c_str(), info_.dtype ? code_of(*info_.dtype) : TENSEL_UNDECLARED,
            info_.shape ? static_cast<int32_t>(sizes_.size()) : -1, sizes_.data(),
            size_names_.data()};
  }

 private:
  onnx::ValueInfo info_;
  std::vector<int64_t> sizes_;
  std::vector<const char*> size_names_;
};

}  // namespace tensel::c

struct tensel_model {
  explicit tensel_model(const tensel::onnx::Model& loaded)
      : shared(std::make_shared<tensel::c::SharedModel>(loaded)),
        inputs(loaded.inputs().begin(), loaded.inputs().end()),
        outputs(loaded.outputs().begin(), loaded.outputs().end()) {
    for (const auto& [name, parameter] : loaded.named_parameters()) {
      std::vector<tensel::onnx::Dimension> shape;
      for (const int64_t size : parameter.shape()) shape.push_back({size});
      parameters.emplace_back(tensel::onnx::ValueInfo{name, parameter.dtype(), std::move(shape)});
    }
  }

  const tensel::onnx::Model& module() const { return shared->module; }

  std::shared_ptr<tensel::c::SharedModel> shared;
  std::vector<tensel::c::Description> inputs;
  std::vector<tensel::c::Description> outputs;
  std::vector<tensel::c::Description> parameters;
};

namespace tensel::c {
namespace {

tensel_status describe_entry(std::string_view function, const tensel_model* model,
                             std::vector<Description> tensel_model::* list, size_t index,
                             tensel_value_info* out) {
  return guarded([&] {
    const std::vector<Description>& entries = TENSEL_GIVEN(model)->*list;
    require<IndexError>(index < entries.size(), "{}: the index must be below {}, got {}", function,
                        entries.size(), index);
    *TENSEL_GIVEN(out) = entries[index].view();
  });
}

}  // namespace

const std::shared_ptr<SharedModel>& shared_model(const tensel_model& model) { return model.shared; }

extern "C" {

TENSEL_API tensel_status tensel_model_load(const char* path, tensel_model** out) {
  return guarded([&, function = __func__] {
    TENSEL_GIVEN(out);
    *out = new tensel_model(onnx::load(TENSEL_GIVEN(path)));
  });
}

TENSEL_API tensel_status tensel_model_from_bytes(const void* bytes, size_t size,
                                                 tensel_model** out) {
  return guarded([&, function = __func__] {
    TENSEL_GIVEN(out);
    *out =
        new tensel_model(onnx::from_bytes({static_cast<const char*>(TENSEL_GIVEN(bytes)), size}));
  });
}

TENSEL_API tensel_status tensel_model_save(const tensel_model* model, const char* path) {
  return guarded(
      [&, function = __func__] { TENSEL_GIVEN(model)->module().save(TENSEL_GIVEN(path)); });
}

TENSEL_API void tensel_model_free(tensel_model* model) { delete model; }

TENSEL_API size_t tensel_model_input_count(const tensel_model* model) {
  return model != nullptr ? model->inputs.size() : 0;
}

TENSEL_API size_t tensel_model_output_count(const tensel_model* model) {
  return model != nullptr ? model->outputs.size() : 0;
}

TENSEL_API size_t tensel_model_parameter_count(const tensel_model* model) {
  return model != nullptr ? model->parameters.size() : 0;
}

TENSEL_API tensel_status tensel_model_input_info(const tensel_model* model, size_t index,
                                                 tensel_value_info* out) {
  return describe_entry(__func__, model, &tensel_model::inputs, index, out);
}

TENSEL_API tensel_status tensel_model_output_info(const tensel_model* model, size_t index,
                                                  tensel_value_info* out) {
  return describe_entry(__func__, model, &tensel_model::outputs, index, out);
}

TENSEL_API tensel_status tensel_model_parameter_info(const tensel_model* model, size_t index,
                                                     tensel_value_info* out) {
  return describe_entry(__func__, model, &tensel_model::parameters, index, out);
}

TENSEL_API const char* tensel_model_metadata(const tensel_model* model, const char* key) {
  if (model == nullptr || key == nullptr) return nullptr;
  for (const auto& [name, value] : model->module().metadata()) {
    if (name == key) return value.c_str();
  }
  return nullptr;
}

TENSEL_API tensel_status tensel_model_get_parameter(const tensel_model* model, const char* name,
                                                    tensel_tensor** out) {
  return guarded([&, function = __func__] {
    TENSEL_GIVEN(out);
    const Tensor parameter = TENSEL_GIVEN(model)->module().get_parameter(TENSEL_GIVEN(name));
    *out = new tensel_tensor{parameter.detach().clone().contiguous()};
  });
}

TENSEL_API tensel_status tensel_model_set_parameter(tensel_model* model, const char* name,
                                                    const tensel_tensor* value) {
  return guarded([&, function = __func__] {
    const Tensor parameter = TENSEL_GIVEN(model)->module().get_parameter(TENSEL_GIVEN(name));
    const Tensor& source = TENSEL_GIVEN(value)->value;
    require<TypeError>(source.dtype() == parameter.dtype(), "{}: '{}' is {}, got {}", function,
                       name, parameter.dtype(), source.dtype());
    require<ShapeError>(source.shape() == parameter.shape(), "{}: '{}' has shape {}, got {}",
                        function, name, parameter.shape(), source.shape());
    const NoGrad no_grad;
    parameter.copy_(source);
  });
}

TENSEL_API tensel_status tensel_model_set_trainable(tensel_model* model, const char* name,
                                                    int32_t is_trainable) {
  return guarded([&, function = __func__] {
    const Tensor parameter = TENSEL_GIVEN(model)->module().get_parameter(TENSEL_GIVEN(name));
    parameter.requires_grad_(is_trainable != 0);
  });
}

TENSEL_API tensel_status tensel_model_run(const tensel_model* model, tensel_tensor* const* inputs,
                                          size_t input_count, tensel_tensor** outputs,
                                          size_t output_count) {
  return guarded([&, function = __func__] {
    require<ValueError>(output_count == TENSEL_GIVEN(model)->outputs.size(),
                        "{}: the model has {} outputs, got room for {}", function,
                        model->outputs.size(), output_count);
    TENSEL_GIVEN(outputs);
    const CancelScope cancel_scope = model->shared->cancel_scope();
    detail::ResultBuffer arguments;
    detail::ResultBuffer results;
    append_tensors(function, inputs, input_count, arguments.tensors);
    model->module().run(arguments.tensors, results.tensors);
    std::vector<std::unique_ptr<tensel_tensor>> handles(output_count);
    for (size_t i = 0; i < output_count; ++i) {
      if (results.tensors[i].defined())
        handles[i] = std::make_unique<tensel_tensor>(tensel_tensor{results.tensors[i]});
    }
    for (size_t i = 0; i < output_count; ++i) outputs[i] = handles[i].release();
  });
}

TENSEL_API tensel_status tensel_model_run_into(const tensel_model* model,
                                               tensel_tensor* const* inputs, size_t input_count,
                                               tensel_tensor* const* outputs, size_t output_count) {
  return guarded([&, function = __func__] {
    const CancelScope cancel_scope = TENSEL_GIVEN(model)->shared->cancel_scope();
    detail::ResultBuffer buffer;
    append_tensors(function, inputs, input_count, buffer.tensors);
    append_tensors(function, outputs, output_count, buffer.tensors);
    const std::span<const Tensor> tensors = buffer.tensors;
    model->module().run_into(tensors.first(input_count), tensors.subspan(input_count));
  });
}

TENSEL_API void tensel_model_set_cancelled(tensel_model* model, int32_t is_cancelled) {
  if (model != nullptr) model->shared->is_cancelled = is_cancelled != 0;
}

}  // extern "C"

}  // namespace tensel::c
