#include "cli/data/row_adapter.h"

#include <algorithm>

#include "cli/common/failure.h"
#include "cli/common/text.h"
#include "tensel/ops.h"

namespace tensel::cli {

RowAdapter::RowAdapter(const onnx::Model& model, const std::string& path, const Tensor& data)
    : dtype_(data.dtype()), row_shape_(data.shape().slice(1, data.dim())) {
  if (model.inputs().size() != 1 || model.outputs().empty()) {
    fail("{} must have one input and an output, and has {} and {}", path,
         counted(std::ssize(model.inputs()), "input"),
         counted(std::ssize(model.outputs()), "output"));
  }
  const onnx::ValueInfo& input = model.inputs()[0];
  const auto refuse = [&] {
    fail("{} takes {}, and the data is {} {}", path, type_text(input), to_string(data.dtype()),
         to_string(data.shape()));
  };
  dtype_ = input.dtype.value_or(dtype_);
  if (!is_floating_point(dtype_) && !equal(data.to(dtype_).to(data.dtype()), data)) refuse();
  if (!input.shape) return;
  if (input.shape->empty() || input.shape->front().size == 0) refuse();
  batch_size_ = input.shape->front().size;

  // A dimension of size 1 may come or go, and a vector may be folded or made. Anything else might
  // mix up channels and pixels.
  const Shape given = row_shape_;
  row_shape_ = {};
  for (const onnx::Dimension& dimension : std::span(*input.shape).subspan(1)) {
    const auto from_end = static_cast<int64_t>(input.shape->size() - row_shape_.size() - 1);
    const int64_t axis = std::ssize(given) - from_end;
    row_shape_.push_back(dimension.size.value_or(axis >= 0 ? given[axis] : 1));
  }
  const auto squeezed = [](const Shape& shape) {
    Shape sizes;
    std::ranges::remove_copy(shape, std::back_inserter(sizes), 1);
    return sizes;
  };
  const bool is_vector = squeezed(given).size() <= 1 || squeezed(row_shape_).size() <= 1;
  if (is_vector ? given.product() != row_shape_.product() : squeezed(given) != squeezed(row_shape_))
    refuse();
}

Tensor RowAdapter::apply(FunctionRef<Tensor(const Tensor&)> call, const Tensor& rows) const {
  Shape shape = row_shape_;
  shape.insert(0, batch_size_.value_or(rows.size(0)));
  std::vector<Tensor> results;
  for (const Tensor& part : split(rows.to(dtype_), shape[0])) {
    const int64_t count = part.size(0);
    const Tensor batch =
        count == shape[0] ? part : index_select(part, 0, arange(shape[0], part.device()) % count);
    results.push_back(call(batch.reshape(shape)).reshape({shape[0], -1}).narrow(0, 0, count));
  }
  return (results.size() == 1 ? results[0] : cat(results)).to(float32);
}

std::string type_text(const onnx::ValueInfo& value) {
  std::string text = fmt::format("{}{}{}", value.is_optional ? "optional " : "",
                                 value.is_sequence ? "sequence of " : "",
                                 value.dtype ? to_string(*value.dtype) : "?");
  if (!value.shape) return text;
  std::string sizes;
  for (const auto& [size, name] : *value.shape) {
    sizes += sizes.empty() ? "" : ", ";
    sizes += size ? std::to_string(*size) : (name.empty() ? "?" : printable(name));
  }
  return fmt::format("{} [{}]", text, sizes);
}

}  // namespace tensel::cli
