#pragma once

#include <span>
#include <string>
#include <vector>

#include "onnx/export/draft.h"
#include "onnx/export/formula.h"

namespace tensel::onnx::exporter {

/// A size that may vary, and the dimensions of inputs that have it.
struct Axis {
  struct Place {
    size_t input;
    int64_t dim;
    bool operator==(const Place&) const = default;
  };

  std::string name;
  std::vector<Place> places;
  int64_t example;
  int64_t min;
  int64_t max;
};

/// A draft that holds for every size.
struct General {
  Draft draft;
  /// Each trace's size of each axis, and of each dimension of each output.
  std::vector<Series> axis_sizes;
  std::vector<std::vector<Series>> output_sizes;
  /// The roundings that the draft relies on. Their variables are axes.
  std::vector<Term> staircases;
};

/// Joins traces of one structure: a constant that differs between them becomes a computation on
/// shapes. A TraceError if no formula explains one. With no axis there is one trace.
General generalize(std::span<const Draft> traces, std::span<const Axis> axes);

}  // namespace tensel::onnx::exporter
