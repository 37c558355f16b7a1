// Tensors made from a few numbers, and random ones.

#include "composed/common.h"
#include "onnx/operators/arguments.h"

namespace tensel::onnx {
namespace {

void constant_of_shape(Context& context) {
  const Shape shape = host_list(context, 0);
  checked_numel("fill", shape);
  const Tensor value =
      context.has_attribute("value") ? context.tensor_attribute("value") : zeros({});
  require<ShapeError>(value.numel() == 1, "'value' must have one element, got shape {}",
                      value.shape());
  context.set_output(value.reshape({}).expand(shape));
}

/// Floats are computed in float64, which is as precise as any `stash_type` asks.
void range(Context& context) {
  const Tensor& first = typed_input(context, 0, Takes::Numbers);
  input_like(context, 1, first);
  input_like(context, 2, first);
  const DType stash = context.dtype_attribute("stash_type", float32);
  require<TypeError>(stash >= float32, "'stash_type' must be float32 or float64, got {}", stash);
  const Scalar start = context.host_scalar(0);
  const Scalar limit = context.host_scalar(1);
  const Scalar delta = context.host_scalar(2);
  const auto is_below = [&](Scalar a, Scalar b) {
    return is_integer(first.dtype()) ? a.to<int64_t>() < b.to<int64_t>()
                                     : a.to<double>() < b.to<double>();
  };
  const bool leads_away = is_below(delta, 0) ? is_below(start, limit) : is_below(limit, start);
  context.set_output(arange(start, leads_away ? start : limit, delta, options_of(first)));
}

void eye_like(Context& context) {
  const Tensor& x = ranked_input(context, 0, 2);
  const Tensor diagonals =
      arange(x.size(1), x.device()) - arange(x.size(0), x.device()).unsqueeze(1);
  context.set_output(
      (diagonals == context.int_attribute("k", 0)).to(context.dtype_attribute("dtype", x.dtype())));
}

/// What a random operator makes: like its input if it has one, else by its attributes.
std::pair<Shape, DType> drawn_type(const Context& context) {
  if (context.op_type().ends_with("Like")) {
    const Tensor& x = context.input(0);
    return {x.shape(), context.dtype_attribute("dtype", x.dtype())};
  }
  require<ValueError>(context.has_attribute("shape"), "attribute 'shape' is required");
  return {context.ints_attribute("shape"), context.dtype_attribute("dtype", float32)};
}

void random_uniform(Context& context) {
  const double low = context.float_attribute("low", 0);
  const double high = context.float_attribute("high", 1);
  context.set_output(drawn(context, [&] {
    const auto [shape, dtype] = drawn_type(context);
    return addcmul(low, rand(shape, dtype), high - low);
  }));
}

void random_normal(Context& context) {
  context.set_output(drawn(context, [&] {
    const auto [shape, dtype] = drawn_type(context);
    return addcmul(context.float_attribute("mean", 0), randn(shape, dtype),
                   context.float_attribute("scale", 1));
  }));
}

void random_flags(Context& context) {
  const Tensor& probabilities = typed_input(context, 0, Takes::Floats);
  const DType dtype = context.dtype_attribute("dtype", probabilities.dtype());
  context.set_output(drawn(context, [&] { return bernoulli(probabilities).to(dtype); }));
}

void random_classes(Context& context) {
  const Tensor logits = composed::widened(ranked_input(context, 0, 2, Takes::Floats));
  const DType dtype = context.dtype_attribute("dtype", int32);
  require<TypeError>(dtype == int32 || dtype == int64, "'dtype' must be int32 or int64, got {}",
                     dtype);
  const int64_t count = context.int_attribute("sample_size", 1);
  context.set_output(
      drawn(context, [&] { return multinomial(softmax(logits, 1), count, true).to(dtype); }));
}

constexpr Operator random(Operator row) {
  row.is_random = true;
  return row;
}

}  // namespace

Operators generator_operators() {
  static constexpr Operator kTable[] = {
      {"ConstantOfShape", 9, constant_of_shape, "h", "value"},
      {"Range", 11, range, "hhh", "stash_type"},
      {"EyeLike", 9, eye_like, "m", "dtype k"},
      random({"RandomUniform", 1, random_uniform, "", "dtype high low seed shape"}),
      random({"RandomUniformLike", 1, random_uniform, "m", "dtype high low seed"}),
      random({"RandomNormal", 1, random_normal, "", "dtype mean scale seed shape"}),
      random({"RandomNormalLike", 1, random_normal, "m", "dtype mean scale seed"}),
      random({"Bernoulli", 15, random_flags, "s", "dtype seed"}),
      random({"Multinomial", 7, random_classes, "s", "dtype sample_size seed"}),
  };
  return kTable;
}

}  // namespace tensel::onnx
