#pragma once

#include <span>
#include <vector>

#include "onnx/program.h"
#include "tensel/function_ref.h"
#include "tensel/nn/module.h"

namespace tensel::onnx {

/// The tensor, the tensors of the sequence, or none.
std::span<const Tensor> tensors_of(const Value& value);
std::span<Tensor> tensors_of(Value& value);

/// Lets plans fold the value and read it on the host. It must never change or reach the user.
void mark_constant(const Value& value);
bool is_constant(const Tensor& tensor);

/// Calls `compiled`. A kernel that refuses an index or a divisor does not know its node, so the
/// same work is then done `node_by_node`, whose error does.
void naming_the_node(FunctionRef<void()> compiled, FunctionRef<void()> node_by_node);

/// The values of one call of a program. It runs public operations, so under a trace it compiles,
/// and in grad mode it records.
class Interpreter {
 public:
  /// With `uses_plans`, which needs NoGrad and no trace, each region runs as a plan.
  Interpreter(const Program& program, const nn::Module& weights, bool uses_plans = false);

  /// Takes a value for each input of the block.
  std::vector<Value> call(const Block& block, std::vector<Value> arguments);
  void run(const Step& step);

  const Value& get(Slot slot);

 private:
  void evaluate(const Step& step, Context& context);
  void run_region(const Block& block, const Region& region);

  const Program& program_;
  const nn::Module& weights_;
  bool uses_plans_;
  std::vector<Value> values_;
};

using CallBody = FunctionRef<std::vector<Value>(std::vector<Value>)>;

// The operators that call a graph many times.

void run_loop(Context& context, const Block& body, CallBody call);
void run_scan(Context& context, const Block& body, CallBody call);
void run_sequence_map(Context& context, CallBody call);

}  // namespace tensel::onnx
