#include <algorithm>
#include <array>
#include <bitset>
#include <limits>
#include <string>

#include "composed/common.h"

namespace tensel {

using namespace composed;

namespace {

// A label is a letter's ASCII code. The dimensions under an ellipsis take the codes below kMaxRank,
// aligned at the end so that they broadcast.
constexpr size_t kLabelCount = 128;
constexpr auto kEllipsisEnd = static_cast<int64_t>(kMaxRank);
using LabelSet = std::bitset<kLabelCount>;
using LabelSizes = std::array<int64_t, kLabelCount>;

/// A tensor with a label for each dimension.
struct Term {
  Tensor tensor;
  Dims labels;

  int64_t dim_of(int64_t label) const {
    return std::find(labels.begin(), labels.end(), label) - labels.begin();
  }
};

LabelSet set_of(const Dims& labels) {
  LabelSet set;
  for (const int64_t label : labels) set.set(label);
  return set;
}

Dims labels_in(const Dims& labels, const LabelSet& wanted) {
  Dims result;
  for (const int64_t label : labels) {
    if (wanted[label]) result.push_back(label);
  }
  return result;
}

Dims joined(Dims first, const Dims& second, const Dims& third) {
  first.append(second);
  first.append(third);
  return first;
}

Dims ellipsis_labels(int64_t count) {
  Dims labels;
  for (int64_t label = kEllipsisEnd - count; label < kEllipsisEnd; ++label) labels.push_back(label);
  return labels;
}

Dims letter_labels(std::string_view text) {
  Dims labels;
  for (const char c : text) {
    require<ValueError>((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'),
                        "einsum: a subscript holds letters and at most one '...', got '{}'", text);
    labels.push_back(c);
  }
  return labels;
}

Dims parse_labels(std::string_view text, int64_t ellipsis_dims) {
  const size_t dots = text.find("...");
  if (dots == std::string_view::npos) return letter_labels(text);
  return joined(letter_labels(text.substr(0, dots)), ellipsis_labels(ellipsis_dims),
                letter_labels(text.substr(dots + 3)));
}

struct Equation {
  std::vector<Term> terms;
  Dims output;
};

Equation parse(std::string_view equation, const Tensors& operands) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const std::string_view text = compact;
  const size_t arrow = text.find("->");
  std::string_view inputs = text.substr(0, arrow);
  const auto subscripts = static_cast<size_t>(std::ranges::count(inputs, ',')) + 1;
  require<ValueError>(subscripts == operands.size(), "einsum: '{}' names {} operands, got {}",
                      equation, subscripts, operands.size());

  Equation result;
  std::array<int, kLabelCount> uses{};
  int64_t most_ellipsis_dims = 0;
  for (const Tensor& operand : operands) {
    const std::string_view subscript = inputs.substr(0, inputs.find(','));
    inputs.remove_prefix(std::min(subscript.size() + 1, inputs.size()));
    const auto letters = static_cast<int64_t>(parse_labels(subscript, 0).size());
    const int64_t ellipsis_dims = std::max<int64_t>(operand.dim() - letters, 0);
    const Dims labels = parse_labels(subscript, ellipsis_dims);
    require<ShapeError>(labels.size() == operand.shape().size(),
                        "einsum: the subscript '{}' does not fit shape {}", subscript,
                        operand.shape());
    most_ellipsis_dims = std::max(most_ellipsis_dims, ellipsis_dims);
    for (const int64_t label : labels) ++uses[label];
    result.terms.push_back({operand, labels});
  }

  if (arrow == std::string_view::npos) {
    result.output = ellipsis_labels(most_ellipsis_dims);
    for (int64_t label = 'A'; label <= 'z'; ++label) {
      if (uses[label] == 1) result.output.push_back(label);
    }
    return result;
  }
  result.output = parse_labels(text.substr(arrow + 2), most_ellipsis_dims);
  require<ValueError>(
      set_of(result.output).count() == result.output.size() &&
          std::ranges::all_of(result.output, [&](int64_t label) { return uses[label] > 0; }),
      "einsum: output labels must differ and appear in an operand, got '{}'", equation);
  return result;
}

std::string label_name(int64_t label) {
  return label < kEllipsisEnd ? "..." : std::string(1, static_cast<char>(label));
}

void take_diagonals(Term& term) {
  for (size_t second = 1; second < term.labels.size();) {
    const int64_t label = term.labels[second];
    const int64_t first = term.dim_of(label);
    const auto again = static_cast<int64_t>(second);
    if (first == again) {
      ++second;
      continue;
    }
    require<ShapeError>(term.tensor.size(first) == term.tensor.size(again),
                        "einsum: the repeated label '{}' needs equal sizes, got {} and {}",
                        label_name(label), term.tensor.size(first), term.tensor.size(again));
    term.tensor = movedim(diagonal(term.tensor, 0, first, again), -1, first);
    term.labels.erase(second);
  }
}

/// Finds each label's size, and drops the dimensions that only broadcast to it.
LabelSizes resolve_sizes(std::vector<Term>& terms) {
  LabelSizes sizes;
  sizes.fill(1);
  for (const Term& term : terms) {
    for (const int64_t label : term.labels) {
      const int64_t size = term.tensor.size(term.dim_of(label));
      require<ShapeError>(size == 1 || sizes[label] == 1 || size == sizes[label],
                          "einsum: the sizes of '{}' must broadcast, got {} and {}",
                          label_name(label), sizes[label], size);
      if (size != 1) sizes[label] = size;
    }
  }
  for (Term& term : terms) {
    for (int64_t dim = term.tensor.dim() - 1; dim >= 0; --dim) {
      if (term.tensor.size(dim) == sizes[term.labels[dim]]) continue;
      term.tensor = term.tensor.squeeze(dim);
      term.labels.erase(dim);
    }
  }
  return sizes;
}

/// The labels that the output, or a term other than `first` and `second`, still needs.
LabelSet needed_elsewhere(const Equation& equation, size_t first, size_t second) {
  LabelSet needed = set_of(equation.output);
  for (size_t i = 0; i < equation.terms.size(); ++i) {
    if (i != first && i != second) needed |= set_of(equation.terms[i].labels);
  }
  return needed;
}

void sum_unneeded(Term& term, const LabelSet& needed) {
  Dims dims;
  for (const int64_t label : labels_in(term.labels, ~needed)) dims.push_back(term.dim_of(label));
  if (dims.empty()) return;
  term = {sum(term.tensor, dims).to(term.tensor.dtype()), labels_in(term.labels, needed)};
}

Tensor arranged(const Term& term, const Dims& labels) {
  Dims order;
  for (const int64_t label : labels) order.push_back(term.dim_of(label));
  return term.tensor.permute(order);
}

Shape sizes_of(const Dims& labels, const LabelSizes& sizes) {
  Shape shape;
  for (const int64_t label : labels) shape.push_back(sizes[label]);
  return shape;
}

Term contract(const Term& a, const Term& b, const LabelSet& needed, const LabelSizes& sizes) {
  const LabelSet shared = set_of(a.labels) & set_of(b.labels);
  const Dims batch = labels_in(a.labels, shared & needed);
  const Dims inner = labels_in(a.labels, shared & ~needed);
  const Dims rows = labels_in(a.labels, ~shared);
  const Dims columns = labels_in(b.labels, ~shared);
  // The batch dimensions stay apart, because merging them could force a copy.
  const auto matrices = [&](const Term& term, const Dims& down, const Dims& across) {
    Shape shape = sizes_of(batch, sizes);
    shape.append({sizes_of(down, sizes).product(), sizes_of(across, sizes).product()});
    return arranged(term, joined(batch, down, across)).reshape(shape);
  };
  const Tensor left = matrices(a, rows, inner);
  const Tensor right = matrices(b, inner, columns);
  const Dims labels = joined(batch, rows, columns);
  const auto multiply = [&] {
    if (inner.empty()) return left * right;
    if (!rows.empty() || !columns.empty() || batch.empty() || !is_floating_point(left.dtype()))
      return matmul(left, right);
    // Many dot products.
    return fused_over(left, [&] {
      return sum(widened(left).squeeze(-2) * widened(right).squeeze(-1), -1).to(left.dtype());
    });
  };
  return {multiply().reshape(sizes_of(labels, sizes)), labels};
}

void contract_smallest_pair(Equation& equation, const LabelSizes& sizes) {
  std::vector<Term>& terms = equation.terms;
  std::pair<size_t, size_t> best{0, 1};
  double least = std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < terms.size(); ++i) {
    for (size_t j = i + 1; j < terms.size(); ++j) {
      const LabelSet kept =
          (set_of(terms[i].labels) | set_of(terms[j].labels)) & needed_elsewhere(equation, i, j);
      double elements = 1;
      for (size_t label = 0; label < kLabelCount; ++label) {
        if (kept[label]) elements *= static_cast<double>(sizes[label]);
      }
      if (elements < least) {
        least = elements;
        best = {i, j};
      }
    }
  }
  const auto [i, j] = best;
  terms[i] = contract(terms[i], terms[j], needed_elsewhere(equation, i, j), sizes);
  terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(j));
}

}  // namespace

Tensor einsum(std::string_view text, const Tensors& operands) {
  Equation equation = parse(text, operands);
  std::vector<Term>& terms = equation.terms;
  for (Term& term : terms) {
    require<TypeError>(term.tensor.dtype() == operands[0].dtype(),
                       "einsum: operands must have one dtype, got {} and {}", operands[0].dtype(),
                       term.tensor.dtype());
    take_diagonals(term);
  }
  const LabelSizes sizes = resolve_sizes(terms);
  for (size_t i = 0; i < terms.size(); ++i)
    sum_unneeded(terms[i], needed_elsewhere(equation, i, i));
  while (terms.size() > 1) contract_smallest_pair(equation, sizes);
  return arranged(terms[0], equation.output);
}

}  // namespace tensel
