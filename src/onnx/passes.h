#pragma once

#include <string>
#include <vector>

#include "onnx/program.h"
#include "onnx/wire/reader.h"
#include "tensel/onnx/summary.h"

namespace tensel::onnx {

// On loading, in this order. A FileError gives the reason alone.

/// Resolves names and expands functions. `outputs` replaces the graph's own unless it is empty.
/// Every initializer is a constant so far.
Program lower(const wire::Model& model, const std::vector<std::string>& outputs);

/// Puts the steps of every block in an order that can run, and bypasses Identity steps.
void order_steps(Program& program);

/// The steps, inputs and constants that cannot run, sorted by what they need.
std::vector<Unsupported> find_unsupported(const Program& program, const wire::Graph& graph);

/// Throws one error for all of those.
void require_support(const Program& program, const wire::Graph& graph);

/// Turns the initializers that can be learned into parameters, and running statistics into
/// buffers. Their names become distinct.
void find_weights(Program& program, const wire::Marks& marks,
                  const std::vector<std::string>& trainable);

// Before the first call, in this order.

/// Runs the steps of the main graph that depend on constants alone.
void fold_constant_steps(Program& program);

/// Replaces spelled-out LayerNorm, GELU, log-softmax and attention with Fused steps.
void recognize_patterns(Program& program);

/// Finds what a trace knows, when each value can be released, and the regions that compile.
void schedule(Program& program);

}  // namespace tensel::onnx
