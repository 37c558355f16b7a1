#include "primitives/shape_rules.h"

#include <array>

#include "core/check.h"

namespace tensel {
namespace {

using Inputs = std::span<const Layout>;
using Outputs = std::vector<Layout>;

/// Computes layouts with an overflow check that names the primitive.
struct Rules {
  const Primitive& primitive;
  Inputs in;

  Layout dense(DType dtype, const Shape& shape, const Dims& order) const {
    checked_numel(name_of(primitive), shape);
    return dense_layout(dtype, shape, order);
  }
  Layout contiguous(DType dtype, const Shape& shape) const {
    return dense(dtype, shape, row_major_order(shape.size()));
  }
  Layout like(const Layout& model) const {
    return dense(model.dtype, model.shape, memory_order(model));
  }
  Layout resized(const Layout& model, DType dtype, int64_t axis, int64_t size) const {
    Shape shape = model.shape;
    shape[axis] = size;
    return dense(dtype, shape, memory_order(model));
  }
  Layout image(DType dtype, int64_t channels, const Shape& spatial) const {
    Shape shape{in[0].shape[0], channels};
    shape.append(spatial);
    return dense(dtype, shape, channels_last_order(shape.size()));
  }
  /// Like `model`, with the last dimension innermost and of size `width`.
  Layout rows_like(const Layout& model, int64_t width) const {
    Layout outer = model;
    outer.shape.pop_back();
    outer.strides.pop_back();
    Dims order = memory_order(outer);
    order.push_back(static_cast<int64_t>(outer.rank()));
    outer.shape.push_back(width);
    return dense(model.dtype, outer.shape, order);
  }
  Layout rows_like(const Layout& model) const { return rows_like(model, model.shape.back()); }

  template <class P>
    requires ViewPrimitive<P> || std::same_as<P, prim::Fused>
  Outputs operator()(const P& /*primitive*/) const {
    fail<Error>("internal: {} has no shape rule", P::kName);
  }

  Outputs operator()(const prim::Relayout& p) const {
    return {dense(in[0].dtype, in[0].shape, p.order)};
  }
  Outputs operator()(const prim::Concat& p) const {
    Shape shape = in[0].shape;
    for (const Layout& part : in.subspan(1)) {
      shape[p.axis] += part.shape[p.axis];
      checked_numel("cat", shape);
    }
    return {dense(in[0].dtype, shape, memory_order(in))};
  }
  Outputs operator()(const prim::Pad& p) const {
    return {dense(in[0].dtype, p.shape, memory_order(in[0]))};
  }
  Outputs operator()(const prim::Elementwise& p) const {
    return {dense(p.dtype, in[0].shape, memory_order(in))};
  }
  Outputs operator()(const prim::Map& /*p*/) const { return {in[0]}; }
  Outputs operator()(const prim::HostCall& /*p*/) const { return {in[0]}; }
  Outputs operator()(const prim::Reduce& p) const {
    Shape shape = in[0].shape;
    for (const int64_t axis : p.axes) shape[axis] = 1;
    const bool widens = !is_floating_point(in[0].dtype) && p.fold <= prim::Fold::Prod;
    return {dense(widens ? int64 : in[0].dtype, shape, memory_order(in[0]))};
  }
  Outputs operator()(const prim::ArgReduce& p) const { return {resized(in[0], int64, p.axis, 1)}; }
  Outputs operator()(const prim::Cumulative& /*p*/) const { return {like(in[0])}; }
  Outputs operator()(const prim::ArgSort& p) const {
    return {resized(in[0], int64, p.axis, p.count)};
  }
  Outputs operator()(const prim::Gather& /*p*/) const {
    return {dense(in[0].dtype, in[1].shape, memory_order(std::array{in[1], in[0]}))};
  }
  Outputs operator()(const OneOf<prim::Scatter, prim::ScatterFold> auto& /*p*/) const {
    return {dense(in[0].dtype, in[0].shape, memory_order(in))};
  }
  Outputs operator()(const prim::Iota& p) const { return {contiguous(int64, {p.count})}; }
  Outputs operator()(const prim::Random& p) const { return {contiguous(p.dtype, p.shape)}; }
  Outputs operator()(const prim::MatMul& /*p*/) const {
    Shape shape = in[0].shape;
    shape.back() = in[1].shape.back();
    return {contiguous(in[0].dtype == int16 ? int32 : in[0].dtype, shape)};
  }
  Outputs operator()(const prim::Conv& p) const {
    return {image(in[0].dtype, in[1].shape[0], p.window.output)};
  }
  Outputs operator()(const prim::ConvInputGrad& p) const {
    return {image(in[0].dtype, in[1].shape[1] * p.groups, p.window.input)};
  }
  Outputs operator()(const prim::ConvWeightGrad& p) const {
    Shape shape{in[1].shape[1], in[0].shape[1] / p.groups};
    shape.append(p.window.kernel);
    return {contiguous(in[0].dtype, shape)};
  }
  Outputs operator()(const prim::MaxPool& p) const {
    return {image(in[0].dtype, in[0].shape[1], p.window.output),
            image(int32, in[0].shape[1], p.window.output)};
  }
  Outputs operator()(const prim::Softmax& /*p*/) const { return {like(in[0])}; }
  Outputs operator()(const prim::SoftmaxGrad& /*p*/) const { return {like(in[1])}; }
  Outputs operator()(const prim::CrossEntropy& /*p*/) const {
    return {contiguous(in[0].dtype, in[1].shape)};
  }
  Outputs operator()(const prim::CrossEntropyGrad& /*p*/) const { return {rows_like(in[0])}; }
  Outputs operator()(const prim::Normalize& /*p*/) const { return {rows_like(in[0])}; }
  Outputs operator()(const prim::NormalizeGrad& /*p*/) const {
    return {rows_like(in[1]), rows_like(in[1])};
  }
  Outputs operator()(const prim::Blend& p) const {
    return {resized(in[0], in[0].dtype, p.axis, in[1].shape[1])};
  }
  Outputs operator()(const prim::BlendGrad& p) const {
    return {resized(in[0], in[0].dtype, p.axis, p.size)};
  }
  Outputs operator()(const prim::Attention& /*p*/) const {
    Shape statistics = in[0].shape;
    statistics.back() = 2;
    return {rows_like(in[0], in[2].shape.back()), contiguous(in[0].dtype, statistics)};
  }
  Outputs operator()(const prim::AttentionGrad& /*p*/) const {
    return {rows_like(in[3]), rows_like(in[4]), rows_like(in[5])};
  }
};

double real(int64_t value) { return static_cast<double>(value); }

struct Flops {
  Inputs in;

  double convolution(const prim::Window& window, int64_t channel_pairs) const {
    return 2 * real(in[0].shape[0]) * real(window.output.product()) *
           real(window.kernel.product()) * real(channel_pairs);
  }
  double attention(const prim::AttentionSettings& settings, const Layout& query,
                   const Layout& key) const {
    return (settings.is_causal ? 1 : 2) * real(query.numel()) * real(key.shape[key.rank() - 2]);
  }

  double operator()(const auto& /*p*/) const { return 0; }
  double operator()(const prim::MatMul& /*p*/) const {
    return 2 * real(in[0].numel()) * real(in[1].shape.back());
  }
  double operator()(const prim::Conv& p) const {
    return convolution(p.window, in[1].shape[0] * in[1].shape[1]);
  }
  double operator()(const prim::ConvInputGrad& p) const {
    return convolution(p.window, in[1].shape[0] * in[1].shape[1]);
  }
  double operator()(const prim::ConvWeightGrad& p) const {
    return convolution(p.window, in[0].shape[1] / p.groups * in[1].shape[1]);
  }
  double operator()(const prim::Attention& p) const {
    return 2 * attention(p.settings, in[0], in[1]);
  }
  double operator()(const prim::AttentionGrad& p) const {
    return 5 * attention(p.settings, in[3], in[4]);
  }
  double operator()(const prim::Fused& p) const {
    return p.region->anchor ? count_flops(*p.region->anchor, in) : 0;
  }
};

}  // namespace

std::vector<Layout> infer_outputs(const Primitive& primitive, std::span<const Layout> inputs) {
  return std::visit(Rules{primitive, inputs}, primitive);
}

double count_flops(const Primitive& primitive, std::span<const Layout> inputs) {
  return std::visit(Flops{inputs}, primitive);
}

int64_t take_view(const prim::Reshape& view, Layout& layout) {
  const std::optional<Layout> result = reshaped(layout, view.shape);
  if (!result) fail<Error>("internal: strides {} allow no view as {}", layout.strides, view.shape);
  layout = *result;
  return 0;
}

int64_t take_view(const prim::Permute& view, Layout& layout) {
  layout = permuted(layout, view.order);
  return 0;
}

int64_t take_view(const prim::Broadcast& view, Layout& layout) {
  const size_t lead = view.shape.size() - layout.rank();
  Dims strides = view.shape;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const bool is_kept = axis >= lead && layout.shape[axis - lead] == view.shape[axis];
    strides[axis] = is_kept ? layout.strides[axis - lead] : 0;
  }
  layout.shape = view.shape;
  layout.strides = strides;
  return 0;
}

int64_t take_view(const prim::Slice& view, Layout& layout) {
  const int64_t offset = view.start * layout.strides[view.axis];
  layout.shape[view.axis] = view.length;
  if (view.length > 1) layout.strides[view.axis] *= view.step;
  return layout.numel() == 0 ? 0 : offset;
}

int64_t take_view(const prim::Restride& view, Layout& layout) {
  layout.shape = view.shape;
  layout.strides = view.strides;
  return view.offset;
}

}  // namespace tensel
