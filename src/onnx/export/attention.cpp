#include <limits>

#include "onnx/export/translate.h"
#include "tensel/ops.h"

namespace tensel::onnx::exporter {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// A tensor for the mask as it was before it was expanded over the batch and the heads.
Tensor compact_mask(Recorder& recorder, const Tensor& mask) {
  const Id id = recorder.unexpanded(mask);
  const Tensor compact = empty(recorder.draft().values[id].shape.value(), options_of(mask));
  recorder.bind(compact, id);
  return compact.dim() > 0 ? compact : compact.unsqueeze(0);
}

}  // namespace

Id translate_attention(Recorder& recorder, const prim::AttentionSettings& settings,
                       std::span<const Tensor> inputs) {
  const Tensor& query = inputs[0];
  const Tensor& key = inputs[1];
  const Tensor& value = inputs[2];
  const Shape plane{query.size(-2), key.size(-2)};
  const bool has_operator = recorder.has("Attention") && query.dim() == 4 &&
                            query.dtype() == float32 && settings.scale > 0;
  const bool is_causal = settings.is_causal && has_operator && !settings.has_mask;

  Tensor mask = settings.has_mask ? compact_mask(recorder, inputs[3]) : Tensor();
  if (settings.is_causal && !is_causal) {
    const Tensor future = triu(full(plane, kHidden, options_of(query)), 1);
    mask = mask.defined() ? mask + future : future;
  }
  // A query that sees no key gives zeros in Tensel, where a runtime would divide 0 by 0.
  const Tensor is_blind = settings.has_mask ? amax(mask, -1, true) == kHidden : Tensor();
  if (is_blind.defined()) mask = where(is_blind, 0, mask);

  Tensor result;
  if (has_operator) {
    Draft& draft = recorder.draft();
    std::vector<Id> operands{recorder.value(query), recorder.value(key), recorder.value(value)};
    if (mask.defined()) {
      const Id full_size = draft.ints({1, 1, plane[0], plane[1]});
      operands.push_back(draft.add("Expand", {recorder.value(mask), full_size}));
    }
    result = empty({query.size(0), query.size(1), plane[0], value.size(-1)}, options_of(query));
    recorder.bind(result, draft.add("Attention", operands,
                                    {{"scale", static_cast<float>(settings.scale)},
                                     {"is_causal", int64_t{is_causal}}}));
  } else {
    const Tensor scores = matmul(query, key.transpose(-1, -2)) * settings.scale;
    result = matmul(softmax(mask.defined() ? scores + mask : scores), value);
  }
  return recorder.value(is_blind.defined() ? where(is_blind, 0, result) : result);
}

}  // namespace tensel::onnx::exporter
