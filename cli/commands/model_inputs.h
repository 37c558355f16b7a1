#pragma once

#include "cli/common/json.h"
#include "cli/options.h"
#include "tensel/onnx/model.h"

namespace tensel::cli {

/// The inputs that the options name, in the model's dtypes and on `device`.
onnx::NamedValues read_inputs(const onnx::Model& model, const CallOptions& options, Device device);

/// The same, with values made up for the other inputs. A size that nothing fixes is 1.
onnx::NamedValues complete_inputs(const onnx::Model& model, const CallOptions& options,
                                  Device device);

/// Such as "'x' [1, 4], 'mask' [1]".
std::string shapes_text(const onnx::NamedValues& inputs);
Json shapes_json(const onnx::NamedValues& inputs);

}  // namespace tensel::cli
