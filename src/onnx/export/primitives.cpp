#include <algorithm>

#include "core/check.h"
#include "core/element.h"
#include "onnx/export/translate.h"
#include "ops/apply.h"
#include "ops/decompositions.h"
#include "ops/window.h"
#include "tensel/ops.h"

namespace tensel::onnx::exporter {
namespace {

using Ids = std::vector<Id>;
using prim::Fold;

/// The padding after the input: the same as before it if that gives the window's output.
Dims padding_after(const prim::Window& window) {
  Dims after = window.before;
  for (size_t axis = 0; axis < after.size(); ++axis) {
    const int64_t least = (window.output[axis] - 1) * window.stride[axis] + reach(window, axis) -
                          window.input[axis] - window.before[axis];
    if (after[axis] < least || after[axis] >= least + window.stride[axis])
      after[axis] = std::max<int64_t>(least, 0);
  }
  return after;
}

/// With no catch-all, a new primitive does not compile until it has a translation or a refusal.
struct Translations {
  Recorder& recorder;
  Draft& draft;
  std::span<const Tensor> in;
  std::span<const Tensor> out;

  Id input(size_t index) const { return recorder.value(in[index]); }
  Ids inputs() const {
    Ids ids;
    for (const Tensor& tensor : in) ids.push_back(recorder.value(tensor));
    return ids;
  }
  Ids refuse(std::string_view what) const {
    return Ids(out.size(), draft.refusal(fmt::format("{} has no ONNX form", what)));
  }
  Ids decomposed(const Primitive& composite) const {
    Ids ids;
    for (const Tensor& tensor : decompose(composite, in)) ids.push_back(recorder.value(tensor));
    return ids;
  }

  template <class P>
    requires ViewPrimitive<P> || OneOf<P, prim::ConvWeightGrad, prim::Fused>
  Ids operator()(const P& /*p*/) const {
    return refuse(P::kName);
  }

  template <CompositePrimitive P>
  Ids operator()(const P& p) const {
    return decomposed(p);
  }

  Ids operator()(const prim::Map& /*p*/) const {
    return refuse("map, which calls a function on the host,");
  }

  Ids operator()(const prim::HostCall& /*p*/) const { return refuse("host_call"); }

  Ids operator()(const prim::Relayout& /*p*/) const { return {input(0)}; }

  Ids operator()(const prim::Concat& p) const {
    return {in.size() == 1 ? input(0) : draft.add("Concat", inputs(), {{"axis", p.axis}})};
  }

  Ids operator()(const prim::Pad& p) const {
    if (p.steps != Dims::filled(p.steps.size(), 1)) return refuse("a strided slice's gradient");
    if (p.shape.empty()) return {input(0)};
    std::vector<int64_t> pads = to_list(p.starts);
    for (size_t axis = 0; axis < p.shape.size(); ++axis)
      pads.push_back(p.shape[axis] - p.starts[axis] - in[0].shape()[axis]);
    return {draft.add("Pad", {input(0), draft.ints(pads), input(1)})};
  }

  Ids operator()(const prim::Elementwise& p) const {
    return {translate_elementwise(recorder, p, in)};
  }

  Ids operator()(const prim::Reduce& p) const {
    constexpr std::string_view kNames[] = {"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin"};
    const DType dtype = out[0].dtype();
    if (p.axes.empty()) return {recorder.value(in[0].to(dtype))};
    if (dtype == bool_) {
      // Counting also gives the right answer for no elements.
      return {recorder.value(p.fold == Fold::Max ? sum(in[0], p.axes, true) > 0
                                                 : sum(logical_not(in[0]), p.axes, true) == 0)};
    }
    DType working = is_floating_point(dtype) ? compute_dtype(dtype) : int64;
    if (dtype == uint64 && p.fold >= Fold::Max) working = uint64;
    const Id result = reduce(recorder, kNames[static_cast<size_t>(p.fold)],
                             recorder.value(in[0].to(working)), p.axes, true);
    return {working == dtype ? result : draft.cast(result, dtype)};
  }

  Ids operator()(const prim::ArgReduce& p) const {
    return {draft.add(p.fold == Fold::Max ? "ArgMax" : "ArgMin", inputs(), {{"axis", p.axis}})};
  }

  Ids operator()(const prim::Cumulative& p) const {
    if (p.fold == Fold::Sum) return {draft.add("CumSum", {input(0), draft.scalar(p.axis, int64)})};
    // Each product is taken over a masked copy of the whole axis.
    const Tensor positions = arange(in[0].size(p.axis), in[0].device());
    const Tensor rows = movedim(in[0], p.axis, -1).unsqueeze(-2);
    const Tensor products = prod(where(positions <= positions.unsqueeze(1), rows, 1), -1);
    return {recorder.value(movedim(products, -1, p.axis).to(out[0].dtype()))};
  }

  Ids operator()(const prim::ArgSort& p) const {
    return {1 + draft.add("TopK", {input(0), draft.ints({p.count})},
                          {{"axis", p.axis}, {"largest", int64_t{p.descending}}}, 2)};
  }

  Ids operator()(const prim::Gather& p) const {
    return {draft.add("GatherElements", inputs(), {{"axis", p.axis}})};
  }

  Ids operator()(const prim::Scatter& p) const {
    Attributes attributes{{"axis", p.axis}};
    if (p.accumulate) {
      if (recorder.opset() < 16) return refuse("below opset 16, scatter_add");
      attributes.push_back({"reduction", "add"});
    }
    return {draft.add("ScatterElements", inputs(), attributes)};
  }

  Ids operator()(const prim::Iota& p) const { return {range(draft, p.count)}; }

  Ids operator()(const prim::ScatterFold& p) const { return decomposed(p); }

  Ids operator()(const prim::Random& p) const {
    if (p.distribution == prim::Distribution::Permutation)
      return {recorder.value(argsort(call(prim::Random{p.shape, float64}, in[0])))};
    const bool is_normal = p.distribution == prim::Distribution::Normal;
    const Id like = draft.add("Expand", {draft.scalar(0, p.dtype), draft.ints(p.shape)});
    return {draft.add(is_normal ? "RandomNormalLike" : "RandomUniformLike", {like})};
  }

  Ids operator()(const prim::MatMul& /*p*/) const { return {draft.add("MatMul", inputs())}; }

  Ids operator()(const prim::Conv& p) const {
    Attributes attributes = window_attributes(p.window, padding_after(p.window));
    attributes.push_back({"group", p.groups});
    return {draft.add("Conv", inputs(), attributes)};
  }

  Ids operator()(const prim::ConvInputGrad& p) const {
    const prim::Window& window = p.window;
    Dims after = window.before;
    std::vector<int64_t> extra;
    for (size_t axis = 0; axis < after.size(); ++axis) {
      const int64_t full = (window.output[axis] - 1) * window.stride[axis] + reach(window, axis);
      const int64_t missing = window.input[axis] - (full - 2 * window.before[axis]);
      // Output padding is needed only past what is cropped.
      extra.push_back(std::max<int64_t>(missing - after[axis], 0));
      after[axis] -= missing - extra.back();
    }
    Attributes attributes = window_attributes(window, after);
    attributes.insert(attributes.end(), {{"group", p.groups}, {"output_padding", extra}});
    return {draft.add("ConvTranspose", inputs(), attributes)};
  }

  Ids operator()(const prim::MaxPool& p) const {
    return max_pool(recorder, in[0], window_attributes(p.window, padding_after(p.window)));
  }

  Ids operator()(const prim::Softmax& p) const {
    return {draft.add(p.is_log ? "LogSoftmax" : "Softmax", inputs(), {{"axis", p.axis}})};
  }

  Ids operator()(const prim::Normalize& p) const {
    // The operators take their statistics in float32.
    const std::string_view op = p.is_centered ? "LayerNormalization" : "RMSNormalization";
    if (!recorder.has(op) || in[0].dtype() != float32) return decomposed(p);
    Ids operands = inputs();
    if (in.size() == 1) operands.push_back(recorder.value(ones({in[0].size(-1)})));
    return {draft.add(op, operands, {{"axis", -1}, {"epsilon", static_cast<float>(p.eps)}})};
  }

  Ids operator()(const prim::Attention& p) const {
    if (p.settings.dropout > 0) return decomposed(p);
    return {translate_attention(recorder, p.settings, in), refuse("attention's gradient")[0]};
  }
};

}  // namespace

std::vector<Id> translate(Recorder& recorder, const Primitive& primitive,
                          std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  return std::visit(Translations{recorder, recorder.draft(), inputs, outputs}, primitive);
}

Id translate_view(Recorder& recorder, const Primitive& view, Id source) {
  Draft& draft = recorder.draft();
  if (const auto* p = std::get_if<prim::Reshape>(&view)) return recorder.reshape(source, p->shape);
  if (const auto* p = std::get_if<prim::Permute>(&view))
    return recorder.transpose(source, p->order);
  if (const auto* p = std::get_if<prim::Broadcast>(&view))
    return draft.add("Expand", {source, draft.ints(p->shape)});
  if (const auto* p = std::get_if<prim::Slice>(&view)) {
    const int64_t end = p->start + p->length * p->step;
    return slice(draft, source, p->axis, p->start, end < 0 ? INT64_MIN : end, p->step);
  }
  return draft.refusal(name_of(view) + " has no ONNX form");
}

Id range(Draft& draft, int64_t count) {
  return draft.add("Range",
                   {draft.scalar(0, int64), draft.scalar(count, int64), draft.scalar(1, int64)});
}

Id slice(Draft& draft, Id source, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return draft.add("Slice", {source, draft.ints({start}), draft.ints({end}), draft.ints({axis}),
                             draft.ints({step})});
}

Id reduce(Recorder& recorder, std::string_view op, Id source, const Dims& axes, bool keepdim) {
  Draft& draft = recorder.draft();
  const Attribute keeps{"keepdims", int64_t{keepdim}};
  if (recorder.opset() >= 18 || op == "ReduceSum")
    return draft.add(op, {source, draft.ints(axes)}, {keeps});
  return draft.add(op, {source}, {keeps, {"axes", to_list(axes)}});
}

Attributes window_attributes(const prim::Window& window, const Dims& after) {
  std::vector<int64_t> pads = to_list(window.before);
  pads.append_range(after);
  Attributes attributes{{"kernel_shape", to_list(window.kernel)},
                        {"strides", to_list(window.stride)},
                        {"pads", pads}};
  if (window.dilation.product() > 1) attributes.push_back({"dilations", to_list(window.dilation)});
  return attributes;
}

std::vector<Id> max_pool(Recorder& recorder, const Tensor& image, const Attributes& attributes) {
  Draft& draft = recorder.draft();
  const Id source = recorder.value(image);
  // Two nodes, because runtimes are slower at the form that gives indices. ONNX's indices run on
  // through the channels and the batch.
  const Id values = draft.add("MaxPool", {source}, attributes);
  const Id indices = 1 + draft.add("MaxPool", {source}, attributes, 2);
  const Id positions = draft.scalar(spatial_shape(image).product(), int64);
  return {values, draft.cast(draft.add("Mod", {indices, positions}), int32)};
}

}  // namespace tensel::onnx::exporter
