#include "onnx/operators/arguments.h"

#include <bit>
#include <numeric>

#include "onnx/interpreter.h"

namespace tensel::onnx {

const Tensor& typed_input(const Context& context, size_t index, Takes takes) {
  const Tensor& x = context.input(index);
  const DType dtype = x.dtype();
  const auto must_be = [&](bool holds, std::string_view family) {
    require<TypeError>(holds, "input {} must be {}, got {}", index, family, dtype);
  };
  switch (takes) {
    case Takes::Anything: break;
    case Takes::Numbers: must_be(dtype != bool_, "numeric"); break;
    case Takes::Floats: must_be(is_floating_point(dtype), "floating-point"); break;
    case Takes::Integers: must_be(is_integer(dtype), "of an integer type"); break;
    case Takes::Index: must_be(dtype == int32 || dtype == int64, "int32 or int64"); break;
    case Takes::Bool: must_be(dtype == bool_, "bool"); break;
  }
  return x;
}

const Tensor& ranked_input(const Context& context, size_t index, int64_t rank, Takes takes) {
  const Tensor& x = typed_input(context, index, takes);
  require<ShapeError>(x.dim() == rank, "input {} must have rank {}, got shape {}", index, rank,
                      x.shape());
  return x;
}

const Tensor& input_like(const Context& context, size_t index, const Tensor& model) {
  const Tensor& x = context.input(index);
  require<TypeError>(x.dtype() == model.dtype(), "input {} must be {} like the others, got {}",
                     index, model.dtype(), x.dtype());
  return x;
}

Tensor scalar_input_like(const Context& context, size_t index, const Tensor& model) {
  if (!context.has_input(index)) return {};
  const Tensor& x = input_like(context, index, model);
  require<ShapeError>(x.numel() == 1, "input {} must have one element, got shape {}", index,
                      x.shape());
  return x.dim() == 0 ? x : x.reshape({});
}

int64_t host_int(const Context& context, size_t index) {
  typed_input(context, index, Takes::Index);
  return context.host_scalar(index).to<int64_t>();
}

std::vector<int64_t> host_list(const Context& context, size_t index) {
  const Tensor& x = typed_input(context, index, Takes::Index);
  require<ShapeError>(x.dim() <= 1, "input {} must be a vector, got shape {}", index, x.shape());
  return context.host_ints(index);
}

std::optional<std::vector<int64_t>> attribute_or_input(const Context& context,
                                                       std::string_view name, size_t index) {
  if (context.has_input(index)) return host_list(context, index);
  if (context.has_attribute(name)) return context.ints_attribute(name);
  return {};
}

std::optional<Scalar> constant_scalar(const Context& context, size_t index) {
  const Tensor& x = context.input(index);
  if (x.numel() != 1 || !is_constant(x)) return {};
  return context.host_scalar(index);
}

int64_t resolve_axis(int64_t axis, int64_t rank) {
  require<IndexError>(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis,
                      rank);
  return axis < 0 ? axis + rank : axis;
}

Dims resolve_axes(const Dims& axes, int64_t rank) {
  Dims resolved;
  for (const int64_t axis : axes) {
    const int64_t index = resolve_axis(axis, rank);
    require<ValueError>(!resolved.contains(index), "an axis may be named only once, got {}", axes);
    resolved.push_back(index);
  }
  return resolved;
}

int64_t axis_attribute(const Context& context, int64_t rank, std::optional<int64_t> fallback) {
  return resolve_axis(context.int_attribute("axis", fallback), rank);
}

Dims first_axes(size_t count) {
  Dims axes = Dims::filled(count, 0);
  std::ranges::iota(axes, 0);
  return axes;
}

Tensor drawn(const Context& context, FunctionRef<Tensor()> draw) {
  if (!context.has_attribute("seed")) return draw();
  const int64_t seed = context.op_type() == "Dropout"
                           ? context.int_attribute("seed")
                           : std::bit_cast<uint32_t>(context.float_attribute("seed"));
  const GeneratorScope generator(tensor({seed, int64_t{0}}));
  return draw();
}

Tensor pad_axis(const Tensor& x, int64_t axis, int64_t before, int64_t after, Scalar value) {
  if (before == 0 && after == 0) return x;
  std::vector<int64_t> amounts(2 * (x.dim() - 1 - resolve_axis(axis, x.dim())), 0);
  amounts.insert(amounts.end(), {before, after});
  return constant_pad(x, amounts, value);
}

}  // namespace tensel::onnx
