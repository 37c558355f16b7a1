#include "onnx/export/generalize.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "ops/tensor_impl.h"
#include "tensel/ops.h"

namespace tensel::onnx::exporter {
namespace {

bool same_content(const Tensor& a, const Tensor& b) {
  const TensorImpl& x = impl_of(a);
  const TensorImpl& y = impl_of(b);
  return (x.data() == y.data() && x.layout == y.layout) ||
         (a.shape() == b.shape() && bytes_of(a) == bytes_of(b));
}

class Generalizer {
 public:
  Generalizer(std::span<const Draft> traces, std::span<const Axis> axes)
      : traces_(traces), axes_(axes), first_(traces[0]), renamed_(first_.values.size(), kAbsent) {
    for (const Axis& axis : axes) {
      const auto [input, dim] = axis.places[0];
      sources_.push_back({first_.inputs[input], dim});
      variables_.push_back(sizes_of(first_.inputs[input], dim));
    }
    result_.axis_sizes = variables_;
  }

  General run() && {
    for (const Draft::Node& node : first_.nodes) {
      if (node.is_constant()) continue;
      Id next = node.op == "Reshape" ? add_reshape(node) : add_copy(node);
      for (const Id output : node.outputs) {
        renamed_[output] = next++;
        add_variables(output);
      }
    }
    for (const Id output : first_.outputs) {
      draft_.outputs.push_back(operand(output, "an output"));
      draft_.values[draft_.outputs.back()].dtype = first_.values[output].dtype;
      result_.output_sizes.push_back(shape_of(output));
    }
    draft_ = pruned(draft_);
    return std::move(result_);
  }

 private:
  /// A dimension of a value of the traces.
  struct Source {
    Id value;
    int64_t dim;
  };

  Series sizes_of(Id value, int64_t dim) const {
    Series sizes;
    for (const Draft& trace : traces_)
      sizes.push_back(static_cast<double>(trace.values[value].shape.value()[dim]));
    return sizes;
  }

  /// Empty if the shape is not known.
  std::vector<Series> shape_of(Id value) const {
    std::vector<Series> shape(first_.values[value].shape.value_or(Shape{}).size());
    for (int64_t dim = 0; dim < std::ssize(shape); ++dim) shape[dim] = sizes_of(value, dim);
    return shape;
  }

  /// A size that is no polynomial of the others, such as a strided convolution's, is read from the
  /// value's shape when the model runs.
  void add_variables(Id value) {
    const std::vector<Series> shape = shape_of(value);
    for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
      if (!varies(shape[dim]) || fit_polynomial(shape[dim], variables_)) continue;
      sources_.push_back({value, dim});
      variables_.push_back(shape[dim]);
    }
  }

  Id add_copy(const Draft::Node& node) {
    std::vector<Id> operands;
    for (const Id input : node.inputs) operands.push_back(operand(input, node.op));
    return draft_.add_like(first_, node, operands);
  }

  /// Uses what Reshape can work out itself: 0 keeps a size, and -1 takes the rest.
  Id add_reshape(const Draft::Node& node) {
    const Id source = operand(node.inputs[0], node.op);
    const std::vector<Series> from = shape_of(node.inputs[0]);
    std::vector<Series> to = shape_of(node.outputs[0]);
    if (first_.values[node.inputs[0]].shape && from == to) return source;
    const auto has_zero = [](const Series& sizes) { return std::ranges::contains(sizes, 0); };
    const bool is_empty = std::ranges::any_of(to, has_zero);
    bool has_rest = false;
    for (size_t dim = to.size(); dim-- > 0 && !is_empty;) {
      if (!varies(to[dim])) continue;
      if (dim < from.size() && from[dim] == to[dim]) {
        std::ranges::fill(to[dim], 0);
      } else if (!std::exchange(has_rest, true)) {
        std::ranges::fill(to[dim], -1);
      }
    }
    return draft_.add("Reshape", {source, sizes(to, node.op)},
                      is_empty ? Attributes{{"allowzero", 1}} : Attributes{});
  }

  Id operand(Id value, std::string_view user) {
    if (value == kAbsent) return kAbsent;
    if (renamed_[value] == kAbsent) renamed_[value] = add_constant(value, user);
    return renamed_[value];
  }

  Id add_constant(Id value, std::string_view user) {
    const Draft::Node& node = first_.producer(value);
    std::vector<Tensor> all;
    for (const Draft& trace : traces_) all.push_back(trace.producer(value).constant);
    if (std::ranges::all_of(all, [&](const Tensor& t) { return same_content(t, all[0]); }))
      return draft_.add_like(first_, node, {});
    const std::vector<Series> shape = shape_of(value);
    if (all[0].numel() <= kSmallConstant && std::ranges::none_of(shape, varies))
      return elements(all, user);
    // All that can change its shape is one number repeated, or a range of integers.
    const bool is_range = all[0].dtype() == int64 && shape.size() == 1 &&
                          std::ranges::all_of(all, [](const Tensor& t) {
                            return same_content(t, arange(t.numel()));
                          });
    if (is_range) {
      return draft_.add("Range", {draft_.scalar(0, int64), as_scalar(sizes(shape, user)),
                                  draft_.scalar(1, int64)});
    }
    for (Tensor& tensor : all) {
      const Tensor whole = tensor.flatten();
      tensor = whole.slice(0, 0, 1);
      require<TraceError>(
          whole.numel() > 0 && same_content(whole, tensor.expand(whole.shape())),
          "export: {} reads a tensor of shape {} that is made on the host and differs with the "
          "dynamic axes; make it with tensor operations, such as arange",
          user, node.constant.shape());
    }
    return draft_.add("Expand", {elements(all, user), sizes(shape, user)});
  }

  Id as_scalar(Id vector) { return draft_.add("Reshape", {vector, draft_.ints({})}); }

  Id joined(const std::vector<Id>& parts) {
    return parts.size() == 1 ? parts[0] : draft_.add("Concat", parts, {{"axis", 0}});
  }

  Id sizes(const std::vector<Series>& shape, std::string_view user) {
    std::vector<int64_t> fixed;
    std::vector<Id> parts;
    for (const Series& size : shape) {
      fixed.push_back(static_cast<int64_t>(size[0]));
      parts.push_back(varies(size) ? number(size, int64, user) : draft_.ints({fixed.back()}));
    }
    return std::ranges::any_of(shape, varies) ? joined(parts) : draft_.ints(fixed);
  }

  /// Small tensors of one shape, element by element.
  Id elements(const std::vector<Tensor>& all, std::string_view user) {
    std::vector<Series> by_element(all[0].numel());
    for (const Tensor& tensor : all) {
      const std::vector<double> values = tensor.to_vector<double>();
      for (size_t i = 0; i < values.size(); ++i) by_element[i].push_back(values[i]);
    }
    std::vector<Id> parts;
    for (const Series& element : by_element) {
      parts.push_back(varies(element)
                          ? number(element, all[0].dtype(), user)
                          : draft_.constant(all[0].flatten().narrow(0, std::ssize(parts), 1)));
    }
    if (all[0].dim() == 1) return joined(parts);
    return draft_.add("Reshape", {joined(parts), draft_.ints(all[0].shape())});
  }

  /// A vector of one element.
  Id number(const Series& target, DType dtype, std::string_view user) {
    std::optional<Formula> formula = fit_polynomial(target, variables_);
    if (!formula && is_floating_point(dtype))
      formula = fit_real(target, variables_, dtype == float64 ? 1e-13 : 4e-7);
    if (!formula && (formula = fit_staircase(target, result_.axis_sizes)))
      result_.staircases.push_back(formula->terms[0]);
    if (!formula) refuse(target, user);

    const DType working = formula->is_integer ? int64 : float64;
    const auto with = [&](std::string_view op, Id value, double number, double neutral) {
      return number == neutral ? value : draft_.add(op, {value, draft_.scalar(number, working)});
    };
    Id total = kAbsent;
    for (const Term& term : formula->terms) {
      Id value = kAbsent;
      for (const size_t index : term.variables) value = combined("Mul", value, variable(index));
      value = with("Add", value, static_cast<double>(term.shift), 0);
      value = with("Div", value, static_cast<double>(term.divisor), 1);
      if (working != int64) value = draft_.cast(value, working);
      total = combined("Add", total, with("Mul", value, term.factor, 1));
    }
    total = with("Pow", with("Add", total, formula->offset, 0), formula->power, 1);
    total = with("Mul", total, formula->scale, 1);
    return working == dtype ? total : draft_.cast(total, dtype);
  }

  Id combined(std::string_view op, Id so_far, Id value) {
    return so_far == kAbsent ? value : draft_.add(op, {so_far, value});
  }

  Id variable(size_t index) {
    const auto [value, dim] = sources_[index];
    return draft_.add("Gather", {draft_.add("Shape", {renamed_[value]}), draft_.ints({dim})});
  }

  [[noreturn]] void refuse(const Series& target, std::string_view user) const {
    std::string cases;
    for (size_t trace = 0; trace < target.size(); ++trace) {
      cases += fmt::format("{}{:.7g} at", trace > 0 ? "; " : "", target[trace]);
      for (size_t axis = 0; axis < axes_.size(); ++axis)
        cases += fmt::format(" {}={}", axes_[axis].name, variables_[axis][trace]);
    }
    fail<TraceError>(
        "export: {} takes a number that is no simple function of the dynamic axes ({}); compute it "
        "with tensor operations, or narrow the axes with min and max",
        user, cases);
  }

  std::span<const Draft> traces_;
  std::span<const Axis> axes_;
  const Draft& first_;
  General result_;
  Draft& draft_ = result_.draft;
  std::vector<Id> renamed_;
  /// What formulas are written in. The axes come first.
  std::vector<Series> variables_;
  std::vector<Source> sources_;
};

}  // namespace

General generalize(std::span<const Draft> traces, std::span<const Axis> axes) {
  return Generalizer(traces, axes).run();
}

}  // namespace tensel::onnx::exporter
