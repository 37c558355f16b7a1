#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tensel/optim/optimizer.h"
#include "tensel/tracing.h"

namespace tensel::optim {

enum class Range : uint8_t { NotNegative, BelowOne, Flag };

struct OptionSpec {
  std::string_view name;
  Range range = Range::NotNegative;
};

/// A tensor of state for each parameter, in the parameter's shape.
struct SlotSpec {
  std::string_view name;
  /// The option that must not be 0 for the slot to be in use; empty if it always is.
  std::string_view needs = {};
};

/// A group's options on the host, without the rate.
class OptionValues {
 public:
  OptionValues(const Optimizer::Rule& rule, std::vector<double> values)
      : rule_(&rule), values_(std::move(values)) {}

  double operator[](std::string_view name) const;
  bool on(std::string_view name) const { return (*this)[name] != 0; }
  const std::vector<double>& values() const { return values_; }

 private:
  const Optimizer::Rule* rule_;
  std::vector<double> values_;
};

/// One parameter's part in a step. The tensors are in the dtype that the update is computed in.
struct Operand {
  size_t index;
  Tensor value;
  /// Negated if the group maximises.
  Tensor gradient;
};

/// A float64 number for a whole group, or a vector of one for each parameter.
class Coefficient {
 public:
  explicit Coefficient(Tensor values) : values_(std::move(values)) {}
  /// Rank 0, like the operand in dtype and device. Operands of one kind share a single cast.
  Tensor operator()(const Operand& operand);

 private:
  Tensor values_;
  Tensor cast_;
};

/// What a rule works with to update one group.
class GroupStep {
 public:
  explicit GroupStep(ParamGroup::State& group);

  const OptionValues& options() const { return options_; }
  const Tensor& lr() const;
  /// The parameters that have a gradient.
  const std::vector<Operand>& operands() const { return operands_; }
  /// Counts this step for each operand, and returns the counts of all the group's parameters.
  Tensor count_step() const;
  /// The live state, which starts as zeros.
  Tensor slot(const Operand& operand, std::string_view name) const;
  void write(const Operand& operand, const Tensor& value) const;

 private:
  ParamGroup::State& group_;
  OptionValues options_;
  std::vector<Operand> operands_;
};

struct Optimizer::Rule {
  std::string_view name;
  /// All but the rate. "maximize" is among them.
  std::span<const OptionSpec> options;
  std::span<const SlotSpec> slots;
  void (*update)(const GroupStep&);
  /// Throws for options that do not go together.
  void (*check)(const OptionValues&) = nullptr;
};

struct ParamGroup::State {
  const Optimizer::Rule& rule;
  std::vector<Tensor> params;
  Tensor lr;
  /// One vector, so that a step computes all bias corrections at once.
  Tensor steps;
  std::vector<Setting> options = {};
  /// For each parameter, a tensor for each of the rule's slots; undefined until it is used.
  std::vector<std::vector<Tensor>> slots = {};
  Tensor initial_lr = {};

  /// A member of an exported class would itself be exported.
  [[gnu::visibility("hidden")]] OptionValues read_options() const;
};

/// These throw a ValueError for an impossible value.
void check_lr(const Optimizer::Rule& rule, double lr);
void check_options(const Optimizer::Rule& rule, const OptionValues& options);

/// The position of a name in the rule's options.
size_t option_index(const Optimizer::Rule& rule, std::string_view name);

/// Zeros for one of a parameter's slots.
Tensor new_slot(const Tensor& parameter);

}  // namespace tensel::optim
