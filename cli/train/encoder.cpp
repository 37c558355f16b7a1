#include "cli/train/encoder.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "cli/common/text.h"
#include "tensel/nn.h"
#include "tensel/ops.h"

namespace tensel::cli {
namespace {

/// Sums of distances from the first value, which lose no digits to a large mean.
struct Sums {
  double count = 0;
  double origin = 0;
  double distances = 0;
  double squares = 0;

  void add(double value) {
    if (std::isnan(value)) return;
    if (count++ == 0) origin = value;
    distances += value - origin;
    squares += (value - origin) * (value - origin);
  }
};

/// A missing value becomes the mean.
Tensor standardized(const nn::Module& owner, const Tensor& x) {
  return where(isnan(x), 0, (x - owner.get_buffer("mean")) * owner.get_buffer("scale"));
}

constexpr size_t kMostOneHot = 32;
constexpr int64_t kEmbeddingSize = 16;

/// The columns of a table, by what is done with them. They are in the order of their names, so that
/// the order in the file does not change the model.
struct Roles {
  std::vector<int64_t> numbers;
  std::vector<int64_t> sometimes_missing;
  /// A column and one of its categories for each indicator.
  std::vector<int64_t> indicated;
  std::vector<float> indicated_codes;
  /// A column's vectors start at its offset with the one for a missing value.
  std::vector<int64_t> embedded;
  std::vector<int64_t> embedded_sizes;
  std::vector<int64_t> embedded_offsets;
  int64_t vectors = 0;

  Roles(const std::vector<Column>& columns, const std::vector<bool>& has_missing) {
    std::vector<std::pair<std::string, int64_t>> order;
    for (const Column& column : columns) order.emplace_back(folded(column.name), order.size());
    std::ranges::sort(order);
    for (const auto& [name, index] : order) {
      const size_t categories = columns[index].categories.size();
      if (categories == 0) {
        numbers.push_back(index);
        if (has_missing[index]) sometimes_missing.push_back(index);
      } else if (categories <= kMostOneHot) {
        indicated.insert(indicated.end(), categories, index);
        for (size_t code = 0; code < categories; ++code)
          indicated_codes.push_back(static_cast<float>(code));
      } else {
        embedded.push_back(index);
        embedded_sizes.push_back(static_cast<int64_t>(categories));
        embedded_offsets.push_back(vectors);
        vectors += embedded_sizes.back() + 1;
      }
    }
  }

  int64_t width() const {
    return std::ssize(numbers) + std::ssize(sometimes_missing) + std::ssize(indicated) +
           std::ssize(embedded) * kEmbeddingSize;
  }
};

Tensor encode_columns(const nn::Module& self, const Tensor& x) {
  const StateDict buffers = self.named_buffers();
  const auto columns = [&](const char* role) { return index_select(x, 1, buffers.at(role)); };
  std::vector<Tensor> parts;
  if (buffers.contains("numbers")) parts.push_back(standardized(self, columns("numbers")));
  if (buffers.contains("sometimes_missing"))
    parts.push_back(isnan(columns("sometimes_missing")).to(float32));
  if (buffers.contains("indicated"))
    parts.push_back((columns("indicated") == buffers.at("indicated_codes")).to(float32));
  if (buffers.contains("embedded")) {
    const Tensor codes = columns("embedded");
    const Tensor is_known = logical_and(codes >= 0, codes < buffers.at("embedded_sizes"));
    const Tensor rows = where(is_known, codes + 1, 0).to(int64) + buffers.at("embedded_offsets");
    parts.push_back(embedding(rows, self.get_parameter("weight")).flatten(1));
  }
  return parts.size() == 1 ? parts[0] : cat(parts, 1);
}

}  // namespace

Moments measure(const Tensor& data, const Tensor& rows, int64_t groups, int64_t run) {
  std::vector<Sums> sums(groups);
  const int64_t row_size = data.numel() / data.size(0);
  for (const Tensor& some : split(rows, 1 + (1 << 16) / row_size)) {
    const Tensor part = index_select(data, 0, some).to(float32).contiguous();
    for (const float *value = part.data<const float>(), *end = value + part.numel();
         value != end;) {
      for (Sums& group : sums) {
        for (int64_t i = 0; i < run; ++i) group.add(*value++);
      }
    }
  }
  std::vector<double> means;
  std::vector<double> scales;
  std::vector<bool> has_missing;
  const int64_t group_size = rows.numel() * row_size / groups;
  for (const Sums& group : sums) {
    const double count = std::max(group.count, 1.0);
    const double shift = group.distances / count;
    const double deviation = std::sqrt(std::max(group.squares / count - shift * shift, 0.0));
    means.push_back(group.origin + shift);
    scales.push_back(deviation > FLT_MIN ? 1 / deviation : 0);
    has_missing.push_back(group.count < static_cast<double>(group_size));
  }
  return {tensor(means, float32), tensor(scales, float32), has_missing};
}

Encoder encode_table(const Dataset& dataset, const Tensor& rows) {
  const Moments moments = measure(dataset.inputs, rows, dataset.inputs.size(1));
  const Roles roles(dataset.schema.columns, moments.has_missing);
  const nn::Layer layer("TableEncoder", "", encode_columns);
  const auto keep = [&](const char* name, const Tensor& values) {
    if (values.numel() > 0) layer.set_buffer(name, values);
  };
  const Tensor numbers = tensor(roles.numbers);
  keep("numbers", numbers);
  keep("mean", index_select(moments.mean, 0, numbers));
  keep("scale", index_select(moments.inverse_deviation, 0, numbers));
  keep("sometimes_missing", tensor(roles.sometimes_missing));
  keep("indicated", tensor(roles.indicated));
  keep("indicated_codes", tensor(roles.indicated_codes));
  keep("embedded", tensor(roles.embedded));
  keep("embedded_sizes", tensor(roles.embedded_sizes, float32));
  keep("embedded_offsets", tensor(roles.embedded_offsets));
  // From 0, a category that training never met adds nothing.
  if (roles.vectors > 0)
    layer.set_parameter("weight", zeros({roles.vectors, kEmbeddingSize}).requires_grad_());
  return {layer, {roles.width()}};
}

Encoder encode_array(const Tensor& array, const Tensor& rows) {
  constexpr int64_t kMostColours = 4;
  const Shape row = array.shape().slice(1, array.dim());
  const bool is_channels_last = row.size() == 3 && row[2] <= kMostColours && row[0] > kMostColours;
  Shape shape = is_channels_last ? Shape{row[2], row[0], row[1]} : row;
  if (shape.size() == 2) shape.insert(0, 1);
  // The elements of a vector have scales of their own, unless they are bytes, as pixels are.
  const int64_t groups = shape.size() == 1 && array.dtype() == uint8 ? 1 : shape[0];
  const Moments moments =
      measure(array, rows, groups, is_channels_last ? 1 : shape.product() / groups);

  const nn::Layer layer("ArrayEncoder", "", [=](const nn::Module& self, const Tensor& x) {
    if (is_channels_last) return standardized(self, x.permute({0, 3, 1, 2}));
    return standardized(self, x.dim() == 3 ? x.unsqueeze(1) : x);
  });
  Shape each_group = Shape::filled(shape.size(), 1);
  each_group[0] = groups;
  layer.set_buffer("mean", moments.mean.reshape(each_group));
  layer.set_buffer("scale", moments.inverse_deviation.reshape(each_group));
  return {layer, shape};
}

}  // namespace tensel::cli
