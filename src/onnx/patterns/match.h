#pragma once

#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "onnx/program.h"

namespace tensel::onnx {

/// What every attempt to match in one block looks at.
struct BlockIndex {
  const Program& program;
  const Block& block;
  /// For each slot of the program, how many steps and block outputs use it.
  const std::vector<int>& use_counts;
  /// The position of the step that computes each slot, unless a pattern has claimed it.
  std::unordered_map<Slot, size_t> producers;
};

/// A number times some values.
struct Product {
  double coefficient = 1;
  std::vector<Slot> factors;
};

/// One attempt to match a pattern, backwards from its result. It notes the steps that it passes.
class Match {
 public:
  explicit Match(const BlockIndex& index) : index_(&index) {}

  /// The step that computes `slot`, if it is of that type and has `input_count` inputs.
  const Step* peek(Slot slot, std::string_view op_type, size_t input_count) const;
  /// The same, and the step becomes part of the match.
  const Step* take(Slot slot, std::string_view op_type, size_t input_count);
  /// The value of a floating-point constant of one element.
  std::optional<double> number(Slot slot);
  /// The other operand, if `slot` is a sum with a number. That goes to `addend`.
  Slot take_sum_with_number(Slot slot, double& addend);
  /// The operand, if `slot` is such a reduction over given axes that keeps its dimensions.
  Slot take_reduction(Slot slot, std::string_view op_type, std::vector<int64_t>& axes);
  /// `x`, if `slot` is `x` minus such a reduction of it.
  Slot take_shifted(Slot slot, std::string_view op_type, const std::vector<int64_t>& axes);
  /// Takes the products, small whole powers and divisions by numbers that `slot` is made of.
  Product take_product(Slot slot);

  const Program& program() const { return index_->program; }
  const std::set<size_t>& steps() const { return steps_; }
  bool is_used_once(Slot slot) const { return index_->use_counts[slot] == 1; }
  /// True if the numbers that were matched leave the dtype and rank of `x` as they are.
  std::function<bool(const Tensor& x)> numbers_fit() const;

 private:
  void add_factors(Slot slot, Product& product, int depth);

  const BlockIndex* index_;
  std::set<size_t> steps_;
  std::vector<Tensor> numbers_;
};

/// The inputs and the function of a Fused step.
struct Fusion {
  std::vector<Slot> inputs;
  std::function<Tensor(const Context&)> run;
};

std::optional<Fusion> match_gelu(Match& match, Slot result);
std::optional<Fusion> match_layer_norm(Match& match, Slot result);
std::optional<Fusion> match_group_norm(Match& match, Slot result);
std::optional<Fusion> match_log_softmax(Match& match, Slot result);
std::optional<Fusion> match_attention(Match& match, Slot result);

}  // namespace tensel::onnx
