#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "onnx/operators/operator.h"

// A model in the form that runs: functions expanded, nodes in order, and names turned to numbers.

namespace tensel::onnx {

/// Numbers a value. No two values of a program share one, whichever graphs they are in.
using Slot = int32_t;
/// An optional input or output that a node leaves out.
inline constexpr Slot kAbsent = -1;

struct Block;

struct Step {
  enum class Kind : uint8_t { Operator, Identity, If, Loop, Scan, SequenceMap, Fused };

  Kind kind = Kind::Operator;
  std::shared_ptr<const wire::Node> node;
  const Operator* op = nullptr;
  int64_t opset = 0;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  /// The graphs of control flow, `then` before `else`. For Fused, the steps that it stands for.
  std::vector<Block> bodies;
  /// The outer values that `bodies` use.
  std::vector<Slot> captures;
  /// For Fused: the result, or an undefined tensor if the inputs call for the original steps.
  std::function<Tensor(const Context&)> fused;
  /// Why it cannot run, if so.
  std::string refusal;
  /// The values that no later step needs.
  std::vector<Slot> releases;

  Role role(size_t input) const;
  /// The inputs that are present, and the captures.
  std::vector<Slot> reads() const;
  /// Such as "node 'conv1' (Conv)".
  std::string label() const;
  /// Its attributes, with no values.
  Context attributes() const { return {*node, opset, {}, {}}; }
};

class RegionPlans;

/// Consecutive steps of a block: those that compile together, or one that must not.
struct Region {
  size_t begin = 0;
  size_t end = 0;
  /// Null for a step that reads computed data on the host.
  std::shared_ptr<RegionPlans> plans;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
};

struct Block {
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<wire::Type> output_types;
  std::vector<Step> steps;
  std::vector<Region> regions;
};

struct SlotInfo {
  enum class Kind : uint8_t { Computed, Constant, Parameter, Buffer };

  Kind kind = Kind::Computed;
  std::string name;
  bool is_initializer = false;
  /// A constant, or the tensor that a weight was loaded into.
  Value value;
  /// It follows from constants and shapes, so a trace has its value.
  bool is_known = false;
  /// A shape, an axis or a branch follows from its value.
  bool decides = false;

  bool is_weight() const { return kind == Kind::Parameter || kind == Kind::Buffer; }
};

struct Program {
  std::vector<SlotInfo> slots;
  /// Its inputs are all those of the graph, with or without an initializer.
  Block main;

  /// Undefined unless the slot is a constant tensor.
  Tensor constant(Slot slot) const;
};

/// Calls `visit` for each step, and then for those in its bodies.
void for_each_step(const Block& block, const std::function<void(const Step&)>& visit);

/// Sets `captures` in every step, and returns the outer values that the block uses.
std::vector<Slot> find_captures(Block& block);

/// Removes the steps that no output needs.
void drop_dead_steps(Block& block);

}  // namespace tensel::onnx
