#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <vector>

#include "core/check.h"
#include "tensel/ops/movement.h"
#include "tensel/tensor.h"
#include "tensel/tracing.h"

namespace tensel {
namespace {

constexpr std::string_view kPrefix = "tensor(";
constexpr size_t kLineWidth = 80;
/// A tensor with more elements shows only kEdgeItems at each end of each dimension.
constexpr int64_t kMostElements = 1000;
constexpr int64_t kEdgeItems = 3;

/// The elements to print as text, and the width of their column.
struct Cells {
  std::vector<std::string> texts;
  size_t width = 1;
};

/// One notation serves all values. Only those that are finite and not 0 have a say in it.
Cells float_cells(const std::vector<double>& values) {
  const auto ordinary = [](double value) { return std::isfinite(value) && value != 0; };
  bool whole = true;
  double least = INFINITY;
  double most = 0;
  for (const double value : values) {
    if (!ordinary(value)) continue;
    whole = whole && value == std::ceil(value);
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  const bool scientific = most / least > 1000 || most > 1e8 || least < 1e-4;
  Cells cells;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      cells.texts.emplace_back(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
    } else if (scientific) {
      cells.texts.push_back(fmt::format("{:.4e}", value));
    } else {
      cells.texts.push_back(whole ? fmt::format("{:.0f}.", value) : fmt::format("{:.4f}", value));
    }
    if (ordinary(value)) cells.width = std::max(cells.width, cells.texts.back().size());
  }
  return cells;
}

template <class T>
Cells integer_cells(const Tensor& shown) {
  Cells cells;
  for (const T value : shown.to_vector<T>()) {
    const char* truth = value != 0 ? "True" : "False";
    cells.texts.push_back(shown.dtype() == bool_ ? truth : std::to_string(value));
    cells.width = std::max(cells.width, cells.texts.back().size());
  }
  return cells;
}

/// Lays out the elements of a tensor that is not empty, in nested brackets.
class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : shape_(tensor.shape()), summarised_(tensor.numel() > kMostElements) {
    Tensor shown = tensor.detach();
    for (int64_t dim = 0; dim < shown.dim(); ++dim) {
      if (!is_cut(dim)) continue;
      shown = cat({shown.slice(dim, 0, kEdgeItems), shown.slice(dim, -kEdgeItems)}, dim);
    }
    cells_ = is_floating_point(shown.dtype()) ? float_cells(shown.to_vector<double>())
             : shown.dtype() == uint64        ? integer_cells<uint64_t>(shown)
                                              : integer_cells<int64_t>(shown);
  }

  /// The next block of the dimensions from `dim` on.
  std::string block(size_t dim) {
    if (dim == shape_.size()) return fmt::format("{:>{}}", cells_.texts[next_++], cells_.width);
    const bool is_row = dim + 1 == shape_.size();
    std::vector<std::string> parts;
    for (int64_t i = 0; i < (is_cut(dim) ? 2 * kEdgeItems : shape_[dim]); ++i) {
      if (is_cut(dim) && i == kEdgeItems) parts.emplace_back(is_row ? " ..." : "...");
      parts.push_back(block(dim + 1));
    }
    const size_t indent = kPrefix.size() + dim;
    const size_t per_line =
        is_row ? std::max<size_t>((kLineWidth - indent) / (cells_.width + 2), 1) : 1;
    const std::string line_break = "," + std::string(is_row ? 1 : shape_.size() - dim - 1, '\n') +
                                   std::string(indent + 1, ' ');
    std::string text = "[";
    for (size_t i = 0; i < parts.size(); ++i) {
      if (i > 0) text += i % per_line == 0 ? line_break : ", ";
      text += parts[i];
    }
    return text + "]";
  }

 private:
  bool is_cut(size_t dim) const { return summarised_ && shape_[dim] > 2 * kEdgeItems; }

  Shape shape_;
  bool summarised_;
  Cells cells_;
  size_t next_ = 0;
};

std::string size_suffix(const Shape& shape) {
  const std::string list = to_string(shape);
  return fmt::format("size=({}{})", list.substr(1, list.size() - 2), shape.size() == 1 ? "," : "");
}

/// What the printed elements do not show.
std::vector<std::string> suffixes(const Tensor& tensor) {
  std::vector<std::string> result;
  if (tensor.device() != Device())
    result.push_back(fmt::format("device='{}'", tensor.device().name()));
  const DType dtype = tensor.dtype();
  const bool has_elements = tensor.numel() > 0;
  if (is_tracing() || (!has_elements && tensor.dim() != 1)) {
    result.push_back(size_suffix(tensor.shape()));
  }
  const bool implied = dtype == float32 || (has_elements && (dtype == int64 || dtype == bool_));
  if (is_tracing() || !implied) result.push_back(fmt::format("dtype={}", dtype));
  if (tensor.requires_grad()) result.emplace_back("requires_grad=True");
  return result;
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "tensor(<undefined>)";
  std::string text(kPrefix);
  text += is_tracing() ? "<traced>" : tensor.numel() == 0 ? "[]" : Printer(tensor).block(0);
  // The last line, and the comma and bracket that may follow it.
  size_t line_length = text.size() - (text.rfind('\n') + 1) + 2;
  for (const std::string& suffix : suffixes(tensor)) {
    if (line_length + suffix.size() + 2 > kLineWidth) {
      text += ",\n" + std::string(kPrefix.size(), ' ') + suffix;
      line_length = kPrefix.size() + suffix.size();
    } else {
      text += ", " + suffix;
      line_length += suffix.size() + 2;
    }
  }
  return text + ")";
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace tensel
