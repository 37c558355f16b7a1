#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tensel/onnx/model.h"

namespace tensel::onnx {

/// Something that a model needs and Tensel lacks.
struct Unsupported {
  /// Such as "the operator com.microsoft.Gelu".
  std::string what = {};
  /// Such as "node 'act' (Gelu)".
  std::vector<std::string> places = {};
};

/// What a file holds, as it is written there.
struct Summary {
  struct Node {
    /// With its domain in front, unless that is the default one.
    std::string op_type = {};
    std::string name = {};
    /// An empty name leaves out an optional input or output.
    std::vector<std::string> inputs = {};
    std::vector<std::string> outputs = {};
    /// The nodes of all its graphs, for control flow.
    std::vector<Node> body = {};
  };

  int64_t ir_version = 0;
  /// Domains and their versions. The default domain is "".
  std::vector<std::pair<std::string, int64_t>> opsets = {};
  std::string producer_name = {};
  std::string producer_version = {};
  std::vector<std::pair<std::string, std::string>> metadata = {};
  /// Without those that have an initializer.
  std::vector<ValueInfo> inputs = {};
  std::vector<ValueInfo> outputs = {};
  /// Those of the main graph that are of a dtype which Tensel has.
  StateDict initializers = {};
  /// Calls of the model's own functions are not expanded.
  std::vector<Node> nodes = {};
  /// If there is none, the model loads.
  std::vector<Unsupported> unsupported = {};
};

/// Describes a model, also one that `load` refuses for what it needs. A broken file is a FileError.
TENSEL_API Summary summarize(const std::string& path);

}  // namespace tensel::onnx
