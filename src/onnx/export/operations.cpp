#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "onnx/export/translate.h"
#include "ops/window.h"
#include "tensel/ops.h"

namespace tensel::onnx::exporter {
namespace {

/// An announcement with what its translation needs. The sites that announce say what the
/// arguments are.
struct Call : Announcement {
  Recorder& recorder;
  Draft& draft;

  Id input(size_t index) const { return recorder.value(inputs[index]); }
  int64_t integer(size_t index) const { return static_cast<int64_t>(numbers[index]); }
  float real(size_t index) const { return static_cast<float>(numbers[index]); }
  void give(Id value) const { recorder.bind(outputs[0], value); }
  /// Does nothing if the operator set lacks `op`.
  void give(std::string_view op, std::vector<Id> operands, Attributes attributes = {}) const {
    if (recorder.has(op)) give(draft.add(op, std::move(operands), std::move(attributes)));
  }
  /// An input with a value for each channel, or `fallback` for each if it is undefined.
  Id per_channel(size_t index, int fallback) const {
    if (inputs[index].defined()) return input(index);
    return recorder.value(full({inputs[0].size(1)}, fallback, options_of(inputs[0])));
  }
};

/// With the bounds as the caller gave them: ONNX clamps them as Tensel does, at every size.
void slice_view(const Call& call) {
  const auto bound = [&](size_t index, int64_t fallback) {
    const double given = call.numbers[index];
    return std::isnan(given) ? fallback : static_cast<int64_t>(std::clamp(given, -0x1p62, 0x1p62));
  };
  const int64_t step = bound(3, 1);
  call.recorder.rederive(
      call.outputs[0],
      [&draft = call.draft, axis = call.integer(0), step, start = bound(1, step > 0 ? 0 : -1),
       end = bound(2, step > 0 ? INT64_MAX : INT64_MIN)](Id source) {
        return slice(draft, source, axis, start, end, step);
      });
}

void select_view(const Call& call) {
  call.recorder.rederive(call.outputs[0], [&draft = call.draft, axis = call.integer(0),
                                           index = call.integer(1)](Id source) {
    return draft.add("Gather", {source, draft.ints({index})}, {{"axis", axis}});
  });
}

void linear(const Call& call) {
  if (call.inputs[0].dim() == 2)
    call.give("Gemm", {call.input(0), call.input(1), call.input(2)}, {{"transB", 1}});
}

void index_select(const Call& call) {
  const Tensor& index = call.inputs[1];
  const Id places = call.recorder.value(index.dim() == 0 ? index.unsqueeze(0) : index);
  call.give("Gather", {call.input(0), places}, {{"axis", call.integer(0)}});
}

/// As a look-up, since the split into two parts wraps around at sizes below the shift.
void roll(const Call& call) {
  Tensor result = call.inputs[0];
  if (!call.recorder.has_dynamic_images() || result.dim() == 0 || result.numel() == 0) return;
  for (size_t i = 0; i < call.lists[0].size(); ++i) {
    const int64_t dim = call.lists[1][i];
    const int64_t size = result.size(dim);
    result = tensel::index_select(result, dim, remainder(arange(size) - call.lists[0][i], size));
  }
  call.give(call.recorder.value(result));
}

void mean(const Call& call) {
  const Dims axes = normalize_dims("mean", call.lists[0], call.inputs[0].dim());
  if (axes.empty()) return;
  call.give(reduce(call.recorder, "ReduceMean", call.input(0), axes, call.integer(0) != 0));
}

void conv_bias(const Call& call) {
  const Draft::Node conv = call.draft.producer(call.input(0));
  call.give(conv.op, {conv.inputs[0], conv.inputs[1], call.input(1)}, conv.attributes);
}

prim::Window pool_window(const Call& call) {
  return {.stride = call.lists[1],
          .dilation = call.lists[2],
          .before = call.lists[3],
          .kernel = call.lists[0]};
}

/// The padding after the input with which rounding down gives the windows of `ceil_mode`. ONNX's
/// own attribute would do, but its versions disagree on a window that starts in the padding.
Dims padding_for_ceil(const prim::Window& window) {
  Dims after = window.before;
  for (size_t axis = 0; axis < after.size(); ++axis)
    after[axis] = std::min(after[axis] + window.stride[axis], reach(window, axis)) - 1;
  return after;
}

void max_pool(const Call& call) {
  const prim::Window window = pool_window(call);
  const Dims after = call.integer(0) != 0 ? padding_for_ceil(window) : window.before;
  // Runtimes want less padding than the kernel's size, even where it is dilated.
  const bool fits = std::ranges::equal(after, window.kernel, std::less{});
  Attributes attributes = window_attributes(window, fits ? after : window.before);
  if (!fits) attributes.push_back({"ceil_mode", 1});
  const std::vector<Id> results = max_pool(call.recorder, call.inputs[0], attributes);
  for (size_t i = 0; i < results.size(); ++i) call.recorder.bind(call.outputs[i], results[i]);
}

void avg_pool(const Call& call) {
  prim::Window window = pool_window(call);
  Dims after = call.integer(0) != 0 ? padding_for_ceil(window) : window.before;
  bool counts_padding = call.integer(1) != 0;
  Tensor image = call.inputs[0];
  if (counts_padding && after != window.before) {
    // The padding that was asked for counts, and the overhang does not.
    std::vector<int64_t> amounts;
    for (size_t axis = after.size(); axis-- > 0;) {
      amounts.insert(amounts.end(), 2, window.before[axis]);
      after[axis] -= std::exchange(window.before[axis], 0);
    }
    if (std::ranges::max(amounts) > 0) image = constant_pad(image, amounts);
    counts_padding = false;
  }
  Attributes attributes = window_attributes(window, after);
  attributes.push_back({"count_include_pad", int64_t{counts_padding}});
  call.give("AveragePool", {call.recorder.value(image)}, attributes);
}

void global_pool(const Call& call) {
  call.give(call.integer(0) != 0 ? "GlobalMaxPool" : "GlobalAveragePool", {call.input(0)});
}

/// Batch and instance normalisation.
void channel_norm(const Call& call) {
  const bool is_stored = call.integer(1) == 0;
  if (!is_stored && call.name == "batch_norm") return;
  std::vector<Id> operands{call.input(0), call.per_channel(1, 1), call.per_channel(2, 0)};
  if (is_stored) operands.insert(operands.end(), {call.input(3), call.input(4)});
  call.give(is_stored ? "BatchNormalization" : "InstanceNormalization", operands,
            {{"epsilon", call.real(0)}});
}

void group_norm(const Call& call) {
  call.give("GroupNormalization", {call.input(0), call.per_channel(1, 1), call.per_channel(2, 0)},
            {{"num_groups", call.integer(0)}, {"epsilon", call.real(1)}});
}

/// An activation whose one number, if it has any, is `alpha`.
template <size_t kNumbers>
void activation(const Call& call, std::string_view op) {
  if (call.numbers.size() != kNumbers) return;
  call.give(op, {call.input(0)},
            kNumbers == 1 ? Attributes{{"alpha", call.real(0)}} : Attributes{});
}

void softplus(const Call& call) {
  // From 20 up the function is the identity in float32.
  if (call.numbers.size() == 2 && call.numbers[0] == 1 && call.numbers[1] >= 20)
    call.give("Softplus", {call.input(0)});
}

void hardtanh(const Call& call) {
  if (call.numbers.empty()) return;
  call.give("Clip", {call.input(0), call.draft.scalar(call.numbers[0], float32),
                     call.draft.scalar(call.numbers[1], float32)});
}

void triangle(const Call& call) {
  const auto diagonal = static_cast<int64_t>(std::clamp(call.numbers[0], -0x1p60, 0x1p60));
  const DType dtype = call.inputs[0].dtype();
  if (dtype != float32 && dtype != float64 && dtype != int64 && dtype != bool_) return;
  call.give("Trilu", {call.input(0), call.draft.scalar(diagonal, int64)},
            {{"upper", int64_t{call.name == "triu"}}});
}

void pad(const Call& call) {
  const auto mode = static_cast<PadMode>(call.integer(0));
  if (std::ranges::min(call.numbers) < 0 || mode == PadMode::Circular) return;
  const size_t rank = call.inputs[0].shape().size();
  std::vector<int64_t> pads(2 * rank);
  for (size_t i = 0; i + 1 < call.numbers.size(); ++i)
    pads[i % 2 * rank + rank - 1 - i / 2] = call.integer(i + 1);
  call.give("Pad", {call.input(0), call.draft.ints(pads)},
            {{"mode", mode == PadMode::Reflect ? "reflect" : "edge"}});
}

/// False if rounding could make Resize differ: a factor that float32 does not hold can change the
/// output's size, and a nearest output on the border of two inputs can take the other one.
bool resize_agrees(const Tensor& x, const Tensor& y, std::span<const double> factors,
                   bool is_nearest) {
  for (int64_t dim = 2; dim < x.dim(); ++dim) {
    const auto from = static_cast<double>(x.size(dim));
    const auto to = static_cast<double>(y.size(dim));
    const double factor = factors.empty() ? to / from : factors[(dim - 2) % factors.size()];
    const double rounded = static_cast<float>(factor);
    if (!factors.empty() && (std::floor(rounded * from) != to || (to == from && factor != 1)))
      return false;
    if (is_nearest && factor != std::floor(factor) && 1 / rounded != std::floor(1 / rounded))
      return false;
  }
  return true;
}

void interpolate(const Call& call) {
  const auto mode = static_cast<InterpolateMode>(call.integer(0));
  const bool aligns_corners = call.integer(1) != 0;
  const std::span factors = std::span(call.numbers).subspan(2);
  const Tensor& x = call.inputs[0];
  const bool is_exact = mode == InterpolateMode::NearestExact;
  const bool is_nearest = is_exact || mode == InterpolateMode::Nearest;
  // Only Resize can follow sizes that vary.
  if (!call.recorder.has_dynamic_images() &&
      !resize_agrees(x, call.outputs[0], factors, is_nearest))
    return;

  Attributes attributes{
      {"mode", is_nearest                         ? "nearest"
               : mode == InterpolateMode::Bicubic ? "cubic"
                                                  : "linear"},
      {"coordinate_transformation_mode", aligns_corners            ? "align_corners"
                                         : is_nearest && !is_exact ? "asymmetric"
                                                                   : "half_pixel"}};
  if (is_nearest) attributes.push_back({"nearest_mode", is_exact ? "round_prefer_ceil" : "floor"});
  if (factors.empty()) {
    const Id sizes = call.draft.ints(call.outputs[0].shape());
    return call.give("Resize", {call.input(0), kAbsent, kAbsent, sizes}, attributes);
  }
  std::vector<float> scales{1, 1};
  for (int64_t i = 0; i + 2 < x.dim(); ++i)
    scales.push_back(static_cast<float>(factors[i % factors.size()]));
  call.give("Resize", {call.input(0), kAbsent, call.draft.floats(scales)}, attributes);
}

void recurrent(const Call& call) { translate_recurrent(call.recorder, call); }

/// The dtype that all inputs must have. Attributes are float32, and would round a float64 number.
enum class Takes : uint8_t { Any, Float32, Float32Or64 };

struct Translation {
  std::string_view name;
  void (*run)(const Call&);
  Takes takes = Takes::Float32;
};

constexpr Translation kTranslations[] = {
    {"slice", slice_view, Takes::Any},
    {"select", select_view, Takes::Any},
    {"detach", [](const Call& c) { c.recorder.alias(c.outputs[0], c.inputs[0]); }, Takes::Any},
    {"roll", roll, Takes::Any},
    {"identity", [](const Call& c) { c.give(c.input(0)); }, Takes::Any},
    {"index_select", index_select, Takes::Any},
    {"embedding", [](const Call& c) { c.give("Gather", {c.input(0), c.input(1)}); }, Takes::Any},
    {"tril", triangle, Takes::Any},
    {"triu", triangle, Takes::Any},
    {"pad", pad, Takes::Float32Or64},
    {"matmul", [](const Call& c) { c.give("MatMul", {c.input(0), c.input(1)}); },
     Takes::Float32Or64},
    {"linear", linear, Takes::Float32Or64},
    {"mean", mean, Takes::Float32Or64},
    {"conv_bias", conv_bias, Takes::Float32Or64},
    {"max_pool", max_pool, Takes::Float32Or64},
    {"avg_pool", avg_pool, Takes::Float32Or64},
    {"global_pool", global_pool, Takes::Float32Or64},
    {"interpolate", interpolate},
    {"batch_norm", channel_norm},
    {"instance_norm", channel_norm},
    {"group_norm", group_norm},
    {"rnn", recurrent, Takes::Float32Or64},
    {"gru", recurrent, Takes::Float32Or64},
    {"lstm", recurrent, Takes::Float32Or64},
    {"leaky_relu", [](const Call& c) { activation<1>(c, "LeakyRelu"); }},
    {"elu", [](const Call& c) { activation<1>(c, "Elu"); }},
    {"celu", [](const Call& c) { activation<1>(c, "Celu"); }},
    {"selu", [](const Call& c) { activation<0>(c, "Selu"); }},
    {"softsign", [](const Call& c) { activation<0>(c, "Softsign"); }},
    {"hardswish", [](const Call& c) { activation<0>(c, "HardSwish"); }},
    {"mish", [](const Call& c) { activation<0>(c, "Mish"); }},
    {"hardsigmoid",
     [](const Call& c) { c.give("HardSigmoid", {c.input(0)}, {{"alpha", 1.0F / 6}}); }},
    {"prelu", [](const Call& c) { c.give("PRelu", {c.input(0), c.input(1)}); }},
    {"softplus", softplus},
    {"hardtanh", hardtanh},
};

}  // namespace

void translate(Recorder& recorder, const Announcement& announcement) {
  const auto* found = std::ranges::find(kTranslations, announcement.name, &Translation::name);
  if (found == std::end(kTranslations)) return;
  const DType dtype = announcement.inputs[0].dtype();
  const auto fits = [&](const Tensor& input) {
    return !input.defined() ||
           (input.dtype() == dtype &&
            (dtype == float32 || (dtype == float64 && found->takes == Takes::Float32Or64)));
  };
  if (found->takes == Takes::Any || std::ranges::all_of(announcement.inputs, fits))
    found->run({announcement, recorder, recorder.draft()});
}

}  // namespace tensel::onnx::exporter
