#include "onnx/export/survey.h"

#include <algorithm>
#include <functional>
#include <set>
#include <stdexcept>
#include <utility>

#include "core/check.h"
#include "tensel/cancel.h"

namespace tensel::onnx::exporter {
namespace {

/// A size for each axis.
using Sizes = std::vector<int64_t>;

/// Besides the first. Two settle a formula and the third checks it.
constexpr int kSizesPerAxis = 3;
/// A formula that rounds is checked at its next step, and may then change.
constexpr int kMostRefinements = 8;
/// More new nodes than a change of broadcasting explains.
constexpr size_t kNodesOfALoop = 64;

/// Near sizes first, then multiples for functions that take only those, then smaller ones.
std::vector<int64_t> nearby(int64_t size) {
  std::vector<int64_t> sizes{size + 1, size + 3, 2 * size + 3, 2 * size, 3 * size, 4 * size};
  for (int64_t step = 1; step <= 64; step = step < 4 ? step + 1 : 2 * step)
    sizes.insert(sizes.end(), {size + step, size - step, size - 2 * step, size - 3 * step});
  return sizes;
}

/// Largest first. They show what sets in only at length, such as a window or padding to a block.
std::vector<int64_t> distant(const Axis& axis, int64_t size, bool is_looped) {
  const int64_t longest = std::min(axis.max, size + (is_looped ? 521 : 4099));
  std::vector<int64_t> sizes{longest, longest / size * size};
  for (const int64_t shorter : {2039, 1021, 509, 251, 127, 61, 31, 13}) {
    if (shorter < longest) sizes.push_back(shorter);
  }
  return sizes;
}

std::vector<int64_t> key_of(const std::vector<Shape>& shapes) {
  std::vector<int64_t> key;
  for (const Shape& shape : shapes) key.append_range(shape);
  return key;
}

class Survey {
 public:
  Survey(Trace trace, const std::vector<Shape>& example, std::vector<Axis>& axes)
      : trace_(trace), example_(example), axes_(axes) {}

  General run() {
    Draft example = trace_(example_);
    if (axes_.empty()) return generalize(std::span(&example, 1), axes_);
    start(std::move(example));
    for (size_t axis = 0; axis < axes_.size(); ++axis) vary(axis);
    vary_together();
    for (size_t axis = 0; axis < axes_.size(); ++axis) try_extremes(axis);
    for (int round = 0; round < kMostRefinements; ++round) {
      General general = generalize(traces_, axes_);
      if (!try_steps(general.staircases)) return general;
    }
    fail<TraceError>("export: a size depends on the dynamic axes by no simple rule of rounding");
  }

 private:
  std::vector<Shape> shapes_at(const Sizes& sizes) const {
    std::vector<Shape> shapes = example_;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      for (const auto [input, dim] : axes_[axis].places) shapes[input][dim] = sizes[axis];
    }
    return shapes;
  }

  std::string describe(const Sizes& sizes) const {
    std::string text;
    for (size_t axis = 0; axis < axes_.size(); ++axis)
      text += fmt::format("{}{}={}", axis > 0 ? ", " : "", axes_[axis].name, sizes[axis]);
    return text;
  }

  /// Nothing if the sizes are out of range, were tried before, or the function rejects them.
  std::optional<Draft> attempt(const Sizes& sizes) {
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (sizes[axis] < std::max<int64_t>(axes_[axis].min, 2) || sizes[axis] > axes_[axis].max)
        return {};
    }
    const std::vector<Shape> shapes = shapes_at(sizes);
    if (!tried_.insert(key_of(shapes)).second) return {};
    try {
      return trace_(shapes);
    } catch (const TraceError&) {
      throw;
    } catch (const CancelledError&) {
      throw;
    } catch (const std::runtime_error& error) {
      note_rejection(sizes, error);
    } catch (const std::logic_error& error) {
      note_rejection(sizes, error);
    }
    return {};
  }

  void note_rejection(const Sizes& sizes, const std::exception& error) {
    if (rejection_.empty()) rejection_ = fmt::format("at {}: {}", describe(sizes), error.what());
  }

  [[noreturn]] void refuse_difference(const Draft& other, const Sizes& sizes,
                                      std::string_view advice) const {
    const auto same = [](const Draft::Node& a, const Draft::Node& b) {
      return a.op == b.op && a.attributes == b.attributes && a.outputs == b.outputs;
    };
    const auto& nodes = traces_[0].nodes;
    const auto differing = std::find_if_not(std::ranges::mismatch(nodes, other.nodes, same).in1,
                                            nodes.end(), std::mem_fn(&Draft::Node::is_constant));
    fail<TraceError>("export: the function does other operations at {} than at {}{}; {}",
                     describe(sizes), describe(base_),
                     differing != nodes.end() ? fmt::format(", from {} on", differing->op) : "",
                     advice);
  }

  /// Keeps the trace at these sizes, if there is one. At small sizes a dimension can shrink to 1
  /// and need no broadcasting; such a trace is only compared.
  bool sample(const Sizes& sizes, bool is_small = false) {
    std::optional<Draft> draft = attempt(sizes);
    if (!draft) return false;
    if (same_structure(traces_[0], *draft)) {
      traces_.push_back(std::move(*draft));
    } else if (!is_small || !same_operators(traces_[0], *draft)) {
      refuse_difference(*draft, sizes,
                        "a loop, a branch or a pooling window that follows a size cannot be "
                        "exported, so fix that axis, or narrow it with min and max");
    }
    return true;
  }

  Sizes with(size_t axis, int64_t size) const {
    Sizes sizes = base_;
    sizes[axis] = size;
    return sizes;
  }

  /// The first trace is the example's, but for sizes of 1, which broadcast and so prove little.
  void start(Draft example) {
    for (const Axis& axis : axes_) base_.push_back(axis.example);
    const Sizes given = base_;
    if (std::ranges::min(given) >= 2) {
      traces_.push_back(std::move(example));
      tried_.insert(key_of(example_));
      return;
    }
    for (const int64_t size : {4, 2, 3, 8}) {
      for (size_t axis = 0; axis < axes_.size(); ++axis) {
        if (given[axis] < 2) base_[axis] = std::min(size, axes_[axis].max);
      }
      if (std::optional<Draft> draft = attempt(base_)) {
        traces_.push_back(std::move(*draft));
        if (same_operators(traces_[0], example)) return;
        refuse_difference(example, given, "give an example whose dynamic sizes are 2 or more");
      }
    }
    fail<TraceError>("export: the function takes no size above 1 on the dynamic axes; {}",
                     rejection_);
  }

  /// Joins the later axes that lie like this one and have its size. False if there are none.
  bool merge_twins(size_t axis) {
    const size_t count = axes_.size();
    for (size_t other = count - 1; other > axis; --other) {
      const Axis& twin = axes_[other];
      if (twin.example != axes_[axis].example || twin.places[0].dim != axes_[axis].places[0].dim)
        continue;
      Axis& kept = axes_[axis];
      kept.places.append_range(twin.places);
      kept.min = std::max(kept.min, twin.min);
      kept.max = std::min(kept.max, twin.max);
      axes_.erase(axes_.begin() + static_cast<ptrdiff_t>(other));
      base_.erase(base_.begin() + static_cast<ptrdiff_t>(other));
    }
    return axes_.size() < count;
  }

  void vary(size_t axis) {
    rejection_.clear();
    Sizes& found = accepted_.emplace_back();
    do {
      for (const int64_t size : nearby(base_[axis])) {
        if (std::ssize(found) < kSizesPerAxis && sample(with(axis, size))) found.push_back(size);
      }
    } while (found.empty() && merge_twins(axis));
    is_looped_.push_back(!found.empty() &&
                         traces_.back().traced_nodes > traces_[0].traced_nodes + kNodesOfALoop);
    const Axis& varied = axes_[axis];
    const int64_t available = varied.max - std::max<int64_t>(varied.min, 2);
    require<TraceError>(std::ssize(found) >= std::clamp<int64_t>(available, 1, kSizesPerAxis),
                        "export: the function takes too few other sizes of the axis '{}' (axes "
                        "that must be equal need one name); {}",
                        varied.name, rejection_.empty() ? "its range allows none" : rejection_);
  }

  /// A product of axes looks like a sum until they move at once.
  void vary_together() {
    for (size_t round = 0; round < 2 && axes_.size() > 1; ++round) {
      Sizes sizes;
      for (const Sizes& found : accepted_)
        sizes.push_back(found[(sizes.size() + round) % found.size()]);
      sample(sizes);
    }
  }

  void try_extremes(size_t axis) {
    for (const int64_t size : distant(axes_[axis], base_[axis], is_looped_[axis])) {
      if (size > base_[axis] && sample(with(axis, size))) break;
    }
    for (const int64_t size : {std::max<int64_t>(axes_[axis].min, 2), base_[axis] / 2}) {
      if (sample(with(axis, size), true)) break;
    }
  }

  /// Traces on both sides of a step of each rounding. False if that has all been done.
  bool try_steps(const std::vector<Term>& staircases) {
    const size_t count = traces_.size();
    for (const Term& steps : staircases) {
      const size_t axis = steps.variables[0];
      const int64_t next = ((base_[axis] + steps.shift) / steps.divisor + 1) * steps.divisor;
      for (const int64_t size : {next - 1, next, next + steps.divisor})
        sample(with(axis, size - steps.shift));
    }
    return traces_.size() > count;
  }

  Trace trace_;
  const std::vector<Shape>& example_;
  std::vector<Axis>& axes_;
  /// The sizes of the first trace.
  Sizes base_;
  std::vector<Draft> traces_;
  /// For each axis, the other sizes at which it was traced alone.
  std::vector<Sizes> accepted_;
  /// For each axis, whether a trace takes longer with it, as a recurrent layer's does.
  std::vector<bool> is_looped_;
  std::set<std::vector<int64_t>> tried_;
  /// The first error that the function gave for the axis at hand.
  std::string rejection_;
};

}  // namespace

General survey(Trace trace, const std::vector<Shape>& example, std::vector<Axis>& axes) {
  return Survey(trace, example, axes).run();
}

}  // namespace tensel::onnx::exporter
