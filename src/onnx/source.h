#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "onnx/program.h"
#include "onnx/wire/reader.h"
#include "tensel/onnx/model.h"

namespace tensel::onnx {

/// A program that is ready to run. Its main block takes the inputs that calls give.
struct Prepared {
  Program program;
  /// Set if one plan for each signature of shapes does all of it.
  std::optional<PlanCache> plans;
};

/// What the handles of one Model share, besides its weights.
struct Model::Source {
  // Members of an exported class would themselves be exported.
  [[gnu::visibility("hidden")]] Source(wire::File loaded, const LoadOptions& options);

  /// For calls that give `inputs` and then `overridable[i]` for each `i` of `overridden`.
  [[gnu::visibility("hidden")]] const Prepared& prepared(
      const std::vector<size_t>& overridden = {}) const;

  wire::File file;
  /// Its nodes lie in `file`.
  Program program;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> overridable;
  std::vector<ValueInfo> outputs;

 private:
  [[gnu::visibility("hidden")]] Prepared prepare(const std::vector<size_t>& overridden) const;

  std::vector<Slot> input_slots_;
  std::vector<Slot> overridable_slots_;
  mutable std::map<std::vector<size_t>, Prepared> prepared_;
  /// The entry for no overridden input, which is read with no lock.
  mutable std::atomic<const Prepared*> usual_ = nullptr;
};

}  // namespace tensel::onnx
