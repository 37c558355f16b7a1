#include <algorithm>
#include <cmath>

#include "ops/table.h"

namespace tensel::test {
namespace {

int64_t option(const Dims& values, size_t axis) { return values[values.size() == 1 ? 0 : axis]; }

Dims spatial(const Dims& dims) { return dims.slice(2, dims.size()); }

Dims prefixed(int64_t first, int64_t second, const Dims& rest) {
  Dims result{first, second};
  result.append(rest);
  return result;
}

struct Window {
  Dims stride;
  Dims padding;
  Dims dilation;
};

/// Visits each tap of the window at `position` that falls inside `sizes`, with its place there.
void for_each_tap(const Window& window, const Shape& kernel, Index position, const Shape& sizes,
                  FunctionRef<void(Index tap, Index place)> visit) {
  for_each_index(kernel, [&](Index tap) {
    Dims place;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      place.push_back(position[axis] * option(window.stride, axis) - option(window.padding, axis) +
                      tap[axis] * option(window.dilation, axis));
      if (place[axis] < 0 || place[axis] >= sizes[axis]) return;
    }
    visit(tap, place);
  });
}

Array biases(const Arrays& x, const Shape& shape) {
  return generate(shape, AT(x.size() > 2 ? x[2][{i[1]}] : 0));
}

/// Visits each product of a convolution: its element of the narrow side, which is the output unless
/// the convolution is transposed, its weight, and its element of the wide side.
void for_each_product(const Shape& narrow, const Shape& weight, const Shape& wide,
                      const Window& window, int64_t groups,
                      FunctionRef<void(Index, Index, Index)> visit) {
  for_each_index(narrow, [&](Index i) {
    const int64_t first_channel = i[1] / (weight[0] / groups) * weight[1];
    for_each_tap(window, spatial(weight), spatial(i), spatial(wide), [&](Index tap, Index place) {
      for (int64_t c = 0; c < weight[1]; ++c) {
        visit(i, prefixed(i[1], c, tap), prefixed(i[0], first_channel + c, place));
      }
    });
  });
}

std::vector<Input> operands(const Shape& input, const Shape& weight, int64_t bias_size) {
  std::vector<Input> inputs = {reals(input), reals(weight, -1, 1)};
  if (bias_size > 0) inputs.push_back(reals({bias_size}));
  return inputs;
}

Tensor optional_bias(const Tensors& x) { return x.size() > 2 ? x[2] : Tensor(); }

void add_convolutions(Table& table) {
  struct Row {
    Shape input;
    Shape weight;
    Shape output;
    ConvOptions options;
    bool bias = true;
  };
  const Row rows[] = {
      {{2, 3, 9}, {5, 3, 3}, {2, 5, 7}, {}},
      {{1, 4, 11}, {6, 2, 3}, {1, 6, 5}, {.stride = 2, .padding = 1, .dilation = 2, .groups = 2}},
      {{2, 1, 6, 7}, {9, 1, 3, 3}, {2, 9, 6, 7}, {.padding = 1}},
      {{1, 17, 5, 6}, {18, 17, 3, 3}, {1, 18, 5, 6}, {.padding = 1}},
      {{2, 9, 3, 4}, {19, 9, 1, 1}, {2, 19, 3, 4}, {}, false},
      {{1, 5, 5, 4}, {3, 5, 1, 1}, {1, 3, 4, 3}, {.stride = 2, .padding = 1}},
      {{2, 11, 6, 5}, {11, 1, 3, 3}, {2, 11, 3, 3}, {.stride = 2, .padding = 1, .groups = 11}},
      {{1, 3, 4, 4}, {6, 1, 2, 2}, {1, 6, 3, 3}, {.groups = 3}},
      {{1, 2, 8, 7},
       {3, 2, 2, 3},
       {1, 3, 3, 7},
       {.stride = {3, 1}, .padding = {0, 2}, .dilation = {1, 2}}},
      {{1, 2, 5, 4}, {3, 2, 4, 3}, {1, 3, 5, 4}, {.same_padding = true}},
      {{0, 2, 4, 4}, {3, 2, 3, 3}, {0, 3, 2, 2}, {}},
      {{1, 2, 4, 5, 3}, {3, 2, 2, 3, 2}, {1, 3, 5, 3, 4}, {.stride = {1, 2, 1}, .padding = 1}},
  };
  for (const Row& row : rows) {
    const auto convolve = std::array{conv1d, conv2d, conv3d}[row.input.size() - 3];
    Window window{row.options.stride, row.options.padding, row.options.dilation};
    if (row.options.same_padding)
      window.padding = {(row.weight[2] - 1) / 2, (row.weight[3] - 1) / 2};
    const auto reference = [=](const Arrays& x) {
      Array y = biases(x, row.output);
      for_each_product(y.shape, row.weight, row.input, window, row.options.groups,
                       [&](Index out, Index w, Index in) { y[out] += x[1][w] * x[0][in]; });
      return y;
    };
    table.push_back({"conv", operands(row.input, row.weight, row.bias ? row.output[1] : 0),
                     OP(convolve(x[0], x[1], optional_bias(x), row.options)), reference});
  }
  table.push_back({"conv_unbatched", operands({3, 7}, {2, 3, 1}, 0), OP(conv1d(x[0], x[1])),
                   REF(matrix_product({{2, 3}, x[1].values}, x[0]))});
}

void add_transposed_convolutions(Table& table) {
  struct Row {
    Shape input;
    Shape weight;
    Shape output;
    ConvTransposeOptions options;
  };
  const Row rows[] = {
      {{2, 3, 5}, {3, 4, 3}, {2, 4, 10}, {.stride = 2, .padding = 1, .output_padding = 1}},
      {{1, 9, 3, 4}, {9, 10, 3, 3}, {1, 10, 5, 6}, {}},
      {{1, 4, 3, 2},
       {4, 3, 2, 2},
       {1, 6, 9, 3},
       {.stride = {3, 1}, .groups = 2, .dilation = {2, 1}}},
      {{1, 2, 2, 3, 2}, {2, 1, 2, 2, 2}, {1, 2, 4, 6, 4}, {.stride = 2, .groups = 2}},
  };
  for (const Row& row : rows) {
    const auto convolve =
        std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[row.input.size() - 3];
    const Window window{row.options.stride, row.options.padding, row.options.dilation};
    const auto reference = [=](const Arrays& x) {
      Array y = biases(x, row.output);
      for_each_product(row.input, row.weight, y.shape, window, row.options.groups,
                       [&](Index in, Index w, Index out) { y[out] += x[1][w] * x[0][in]; });
      return y;
    };
    table.push_back({"conv_transpose", operands(row.input, row.weight, row.output[1]),
                     OP(convolve(x[0], x[1], x[2], row.options)), reference});
  }
}

void add_max_pools(Table& table) {
  struct Row {
    Shape input;
    Shape kernel;
    Shape output;
    MaxPoolOptions options;
  };
  const Row rows[] = {
      {{2, 3, 9}, {2}, {2, 3, 5}, {.ceil_mode = true}},
      {{2, 11, 5, 6}, {2, 2}, {2, 11, 2, 3}, {}},
      {{1, 19, 6, 7}, {3, 3}, {1, 19, 3, 4}, {.stride = 2, .padding = 1}},
      {{1, 2, 6, 7}, {2, 3}, {1, 2, 4, 3}, {.stride = {1, 2}, .dilation = {2, 1}}},
      {{0, 2, 4, 4}, {2, 2}, {0, 2, 2, 2}, {}},
      {{1, 2, 3, 4, 5}, {2, 2, 2}, {1, 2, 2, 3, 3}, {.padding = 1}},
  };
  for (const Row& row : rows) {
    const size_t rank = row.kernel.size() - 1;
    const auto pool = std::array{max_pool1d, max_pool2d, max_pool3d}[rank];
    const auto with_indices =
        std::array{max_pool1d_with_indices, max_pool2d_with_indices, max_pool3d_with_indices}[rank];
    const MaxPoolOptions options = row.options;
    const Window window{options.stride.empty() ? row.kernel : Dims(options.stride), options.padding,
                        options.dilation};
    const auto reference = [=](const Arrays& x) {
      Array values = generate(row.output, AT(-INFINITY));
      Array indices = values;
      const Array plane{spatial(row.input), {}};
      for_each_index(row.output, [&](Index i) {
        for_each_tap(window, row.kernel, spatial(i), plane.shape, [&](Index, Index place) {
          const double value = x[0][prefixed(i[0], i[1], place)];
          if (value <= values[i]) return;
          values[i] = value;
          indices[i] = static_cast<double>(plane.offset(place));
        });
      });
      return Arrays{values, indices};
    };
    table.push_back({"max_pool",
                     {reals(row.input)},
                     OP(pool(x[0], row.kernel, options)),
                     REF(reference(x)[0])});
    table.push_back({"max_pool_with_indices",
                     {reals(row.input)},
                     OP(both(with_indices(x[0], row.kernel, options))),
                     reference});
  }
}

void add_average_pools(Table& table) {
  struct Row {
    Shape input;
    Shape kernel;
    Shape output;
    AvgPoolOptions options;
  };
  const Row rows[] = {
      {{2, 3, 8}, {3}, {2, 3, 5}, {.stride = 2, .padding = 1, .ceil_mode = true}},
      {{2, 11, 5, 6}, {2, 2}, {2, 11, 2, 3}, {}},
      {{1, 19, 6, 7},
       {3, 3},
       {1, 19, 3, 4},
       {.stride = 2, .padding = 1, .count_include_pad = false}},
      {{1, 2, 4, 5}, {2, 3}, {1, 2, 2, 2}, {.ceil_mode = true, .divisor_override = 5}},
      {{1, 2, 3, 4, 5}, {2, 2, 2}, {1, 2, 2, 3, 3}, {.padding = 1}},
  };
  for (const Row& row : rows) {
    const auto pool = std::array{avg_pool1d, avg_pool2d, avg_pool3d}[row.kernel.size() - 1];
    const AvgPoolOptions options = row.options;
    const Window window{
        options.stride.empty() ? row.kernel : Dims(options.stride), options.padding, {1}};
    Shape padded = spatial(row.input);
    for (size_t axis = 0; axis < padded.size(); ++axis)
      padded[axis] += 2 * option(options.padding, axis);
    const auto element = [=](const Array& x, Index i) {
      Values inside;
      for_each_tap(window, row.kernel, spatial(i), spatial(row.input),
                   [&](Index, Index place) { inside.push_back(x[prefixed(i[0], i[1], place)]); });
      int64_t with_padding = 0;
      for_each_tap({window.stride, {0}, {1}}, row.kernel, spatial(i), padded,
                   [&](Index, Index) { ++with_padding; });
      const int64_t count = options.count_include_pad ? with_padding : std::ssize(inside);
      return total(inside) / static_cast<double>(options.divisor_override.value_or(count));
    };
    table.push_back({"avg_pool",
                     {reals(row.input)},
                     OP(pool(x[0], row.kernel, options)),
                     REF(generate(row.output, AT(element(x[0], i))))});
  }
}

Array adaptive(Array a, const Dims& sizes, const Reducer& reducer) {
  for (size_t dim = 2; dim < a.shape.size(); ++dim) {
    const int64_t to = sizes[dim - 2];
    a = lines(a, dim, to, [&](const Values& line) {
      Values result;
      const int64_t from = std::ssize(line);
      for (int64_t k = 0; k < to; ++k) {
        result.push_back(
            reducer({line.begin() + k * from / to, line.begin() + ((k + 1) * from + to - 1) / to}));
      }
      return result;
    });
  }
  return a;
}

void add_adaptive_pools(Table& table) {
  const std::pair<Shape, Dims> rows[] = {{{2, 3, 7}, {3}},
                                         {{2, 9, 4, 5}, {1, 1}},
                                         {{1, 2, 6, 4}, {3, 2}},
                                         {{1, 2, 5, 3}, {3, 4}},
                                         {{1, 2, 3, 4, 5}, {2, 2, 3}}};
  for (const auto& row : rows) {
    const Dims sizes = row.second;
    const auto by_mean =
        std::array{adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d}[sizes.size() - 1];
    const auto by_max =
        std::array{adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d}[sizes.size() - 1];
    table.push_back({"adaptive_avg_pool",
                     {reals(row.first)},
                     OP(by_mean(x[0], sizes)),
                     REF(adaptive(x[0], sizes, average))});
    table.push_back({"adaptive_max_pool",
                     {reals(row.first)},
                     OP(by_max(x[0], sizes)),
                     REF(adaptive(x[0], sizes, largest))});
  }
}

}  // namespace

void add_convolution_cases(Table& table) {
  add_convolutions(table);
  add_transposed_convolutions(table);
  add_max_pools(table);
  add_average_pools(table);
  add_adaptive_pools(table);
}

}  // namespace tensel::test
