#pragma once

#include <span>
#include <vector>

#include "onnx/export/recorder.h"

// From Tensel's operations to ONNX's operators.

namespace tensel::onnx::exporter {

/// A value for each output of a primitive that is no view.
std::vector<Id> translate(Recorder& recorder, const Primitive& primitive,
                          std::span<const Tensor> inputs, std::span<const Tensor> outputs);
/// Of any view but Split.
Id translate_view(Recorder& recorder, const Primitive& view, Id source);
Id translate_elementwise(Recorder& recorder, const prim::Elementwise& primitive,
                         std::span<const Tensor> inputs);
Id translate_attention(Recorder& recorder, const prim::AttentionSettings& settings,
                       std::span<const Tensor> inputs);

/// Gives the outputs the values of the standard's own operator, if it has one that fits. Otherwise
/// they keep those of their primitives.
void translate(Recorder& recorder, const Announcement& announcement);
void translate_recurrent(Recorder& recorder, const Announcement& announcement);

/// 0, 1, ... as int64.
Id range(Draft& draft, int64_t count);
Id slice(Draft& draft, Id source, int64_t axis, int64_t start, int64_t end, int64_t step);
Id reduce(Recorder& recorder, std::string_view op, Id source, const Dims& axes, bool keepdim);

/// The attributes that convolution and pooling share. The window's sizes are not used.
Attributes window_attributes(const prim::Window& window, const Dims& after);
/// The values, and their int32 positions within each channel.
std::vector<Id> max_pool(Recorder& recorder, const Tensor& image, const Attributes& attributes);

}  // namespace tensel::onnx::exporter
