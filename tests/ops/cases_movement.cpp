#include <algorithm>
#include <cmath>

#include "ops/table.h"

namespace tensel::test {
namespace {

Array scattered(Array into, size_t dim, const Array& index, const Array& source, bool adding) {
  for_each_index(index.shape, [&](Index i) {
    double& element = into[with(i, dim, index.integer(i))];
    element = source[i] + (adding ? element : 0);
  });
  return into;
}

void add_lookups(Table& table) {
  const Input matrix = reals({4, 19});
  for (const int64_t dim : {0, 1}) {
    for (const Input& at :
         {integers({3, 11}, 0, 4, dim == 0 ? int64 : int32), integers({0, 11}, 0, 4)}) {
      table.push_back({"gather",
                       {matrix, at},
                       OP(gather(x[0], dim, x[1])),
                       REF(generate(at.shape, AT(x[0][with(i, dim, x[1].integer(i))])))});
      table.push_back({"scatter",
                       {matrix, at, reals(at.shape)},
                       OP(scatter(x[0], dim, x[1], x[2])),
                       REF(scattered(x[0], dim, x[1], x[2], false))});
      table.push_back({"scatter_number",
                       {matrix, at},
                       OP(scatter(x[0], dim, x[1], 2.5)),
                       REF(scattered(x[0], dim, x[1], {{}, {2.5}}, false))});
      table.push_back({"scatter_add",
                       {matrix, at, matrix},
                       OP(scatter_add(x[0], dim, x[1], x[2])),
                       REF(scattered(x[0], dim, x[1], x[2], true))});
    }
    for (const int64_t count : {0, 6}) {
      const Shape slices = with(matrix.shape, dim, count);
      const Input at = integers({count}, 0, 4);
      table.push_back({"index_select",
                       {matrix, at},
                       OP(index_select(x[0], dim, x[1])),
                       REF(generate(slices, AT(x[0][with(i, dim, x[1].integer({i[dim]}))])))});
      table.push_back({"index_add",
                       {matrix, at, reals(slices)},
                       OP(index_add(x[0], dim, x[1], x[2], -2)),
                       REF(scattered(x[0], dim, generate(slices, AT(x[1][{i[dim]}])),
                                     generate(slices, AT(-2 * x[2][i])), true))});
    }
  }
  table.push_back(
      {"gather", {reals({}), integers({}, 0, 1)}, OP(gather(x[0], 0, x[1])), REF(x[0])});
  table.push_back({"take_along_dim",
                   {matrix, integers({1, 5}, 0, 19)},
                   OP(take_along_dim(x[0], x[1], -1)),
                   REF(generate({4, 5}, AT(x[0][{i[0], x[1].integer(i)}])))});
  table.push_back({"take_along_dim",
                   {matrix, integers({5}, 0, 76)},
                   OP(take_along_dim(x[0], x[1])),
                   REF(generate({5}, AT(x[0].values[x[1].integer(i)])))});
  table.push_back({"embedding",
                   {integers({2, 3}, 0, 4), matrix},
                   OP(embedding(x[0], x[1])),
                   REF(generate({2, 3, 19}, AT(x[1][{x[0].integer({i[0], i[1]}), i[2]}])))});
  table.push_back({"one_hot",
                   {integers({2, 3}, 0, 5)},
                   OP(one_hot(x[0], 5)),
                   REF(generate({2, 3, 5}, AT(x[0].integer({i[0], i[1]}) == i[2])))});
  table.push_back({"one_hot",
                   {listed({2}, {2, 0})},
                   OP(one_hot(x[0])),
                   REF(Array{{2, 3}, {0, 0, 1, 1, 0, 0}}),
                   Limit::NoTracing});
  table.push_back({"masked_fill",
                   {matrix, bools({19})},
                   OP(masked_fill(x[0], x[1], 3)),
                   REF(generate(matrix.shape, AT(x[1][i] != 0 ? 3 : x[0][i])))});
  table.push_back({"masked_fill",
                   {matrix, bools({4, 1}), reals({})},
                   OP(masked_fill(x[0], x[1], x[2])),
                   REF(generate(matrix.shape, AT(x[1][i] != 0 ? x[2][i] : x[0][i])))});
}

void add_advanced_indexing(Table& table) {
  const Input block = reals({3, 4, 5});
  const Input column = integers({2, 1}, -3, 3);
  const Input row = integers({6}, -3, 3, int32);
  const auto at = [](const Array& indices, Index i, int64_t size) {
    return (indices.integer(i) + size) % size;
  };
  table.push_back(
      {"index",
       {block, column},
       OP(index(x[0], {Slice{1}, x[1]})),
       REF(generate({2, 2, 1, 5}, AT(x[0][{i[0] + 1, at(x[1], {i[1], 0}, 4), i[3]}])))});
  table.push_back({"index_adjacent",
                   {block, column, row},
                   OP(index(x[0], {Ellipsis{}, x[1], x[2]})),
                   REF(generate({3, 2, 6}, AT(x[0][{i[0], at(x[1], i, 4), at(x[2], i, 5)}])))});
  table.push_back(
      {"index_apart",
       {block, row},
       OP(index(x[0], {NewAxis{}, x[1], Slice{}, x[1]})),
       REF(generate({6, 1, 4}, AT(x[0][{at(x[1], {i[0]}, 3), i[2], at(x[1], {i[0]}, 5)}])))});
  table.push_back({"index_rank_0",
                   {block, integers({}, -3, 3), row},
                   OP(index(x[0], {x[1], Slice{}, x[2]})),
                   REF(generate({4, 6}, AT(x[0][{at(x[1], i, 3), i[0], at(x[2], i, 5)}])))});
  const Input mask = listed({2, 2}, {0, 1, 1, 0}, bool_);
  table.push_back({"index_mask",
                   {reals({3, 2, 2}), mask},
                   OP(index(x[0], {Slice{}, x[1]})),
                   REF(generate({3, 2}, AT(x[0][{i[0], i[1], 1 - i[1]}]))),
                   Limit::NoTracing});
  table.push_back({"masked_select",
                   {reals({2}), mask},
                   OP(masked_select(x[0], x[1])),
                   REF(generate({2}, AT(x[0][{1 - i[0]}]))),
                   Limit::NoTracing});
  table.push_back(
      {"nonzero", {mask}, OP(nonzero(x[0])), REF(Array{{2, 2}, {0, 1, 1, 0}}), Limit::NoTracing});
  const auto put = [](const Tensors& x) { return index_put_(x[0].clone(), {x[1]}, x[2]); };
  table.push_back({"index_put_mask",
                   {reals({2, 2}), mask, reals({2})},
                   put,
                   REF(generate({2, 2}, AT(i[0] == i[1] ? x[0][i] : x[2][{i[0]}]))),
                   Limit::NoTracing});
}

void add_joins(Table& table) {
  table.push_back({"cat",
                   {reals({3, 9}), reals({3, 0}), reals({3, 10})},
                   OP(cat(x, -1)),
                   REF(generate({3, 19}, AT(i[1] < 9 ? x[0][i] : x[2][with(i, 1, i[1] - 9)])))});
  table.push_back({"cat_twice",
                   {reals({2, 9})},
                   OP(cat({x[0], x[0]})),
                   REF(generate({4, 9}, AT(x[0][with(i, 0, i[0] % 2)])))});
  table.push_back({"stack",
                   {reals({3, 9}), reals({3, 9})},
                   OP(stack(x, 1)),
                   REF(generate({3, 2, 9}, AT(x[i[1]][{i[0], i[2]}])))});
  table.push_back(
      {"stack", {reals({}), reals({})}, OP(stack(x)), REF(generate({2}, AT(x[i[0]][i])))});
}

void add_arrangements(Table& table) {
  const auto add = [&](const char* name, Operation operation, Reference reference) {
    table.push_back({name, {reals({2, 3, 5})}, std::move(operation), std::move(reference)});
  };
  const Shape same{2, 3, 5};
  add("flip", OP(flip(x[0], {0, -1})), REF(generate(same, AT(x[0][{1 - i[0], i[1], 4 - i[2]}]))));
  add("roll", OP(roll(x[0], {-1, 7}, {1, 2})),
      REF(generate(same, AT(x[0][{i[0], (i[1] + 1) % 3, (i[2] + 3) % 5}]))));
  add("roll", OP(roll(x[0], 4)), REF(generate(same, AT(x[0].values[(x[0].offset(i) + 26) % 30]))));
  add("tril", OP(tril(x[0], 1)), REF(generate(same, AT(i[2] - i[1] <= 1 ? x[0][i] : 0))));
  add("triu", OP(triu(x[0], -1)), REF(generate(same, AT(i[2] - i[1] >= -1 ? x[0][i] : 0))));
  add("diag", OP(diag(x[0][0][0], -2)),
      REF(generate({7, 7}, AT(i[0] - i[1] == 2 ? x[0][{0, 0, i[1]}] : 0))));
  add("diag", OP(diag(x[0][1], 3)), REF(generate({2}, AT(x[0][{1, i[0], i[0] + 3}]))));
  add("repeat", OP(repeat(x[0], {2, 1, 3, 2})),
      REF(generate({2, 2, 9, 10}, AT(x[0][{i[1], i[2] % 3, i[3] % 5}]))));
  add("repeat", OP(repeat(x[0], {1, 0, 2})), REF(Array{{2, 0, 10}, {}}));
  add("trace", OP(trace(x[0][1])), REF(Array{{}, {sum_over({3}, AT(x[0][{1, i[0], i[0]}]))}}));
  table.push_back(
      {"pixel_shuffle",
       {reals({2, 8, 2, 3})},
       OP(pixel_shuffle(x[0], 2)),
       REF(generate({2, 2, 4, 6},
                    AT(x[0][{i[0], i[1] * 4 + i[2] % 2 * 2 + i[3] % 2, i[2] / 2, i[3] / 2}])))});
  add("tile", OP(tile(x[0], {2})), REF(generate({2, 3, 10}, AT(x[0][with(i, 2, i[2] % 5)]))));
  add("repeat_interleave", OP(repeat_interleave(x[0], 2, 1)),
      REF(generate({2, 6, 5}, AT(x[0][with(i, 1, i[1] / 2)]))));
  add("repeat_interleave", OP(repeat_interleave(x[0], 3)),
      REF(generate({90}, AT(x[0].values[i[0] / 3]))));
  table.push_back({"repeat_interleave",
                   {reals({3}), listed({3}, {2, 0, 1})},
                   OP(repeat_interleave(x[0], x[1])),
                   REF(generate({3}, AT(x[0][{i[0] / 2 * 2}]))),
                   Limit::NoTracing});

  const auto inside = [](int64_t k, int64_t size) { return k >= 0 && k < size; };
  add("constant_pad", OP(pad(x[0], {2, -1, 0, 1}, PadMode::Constant, 1.5)),
      REF(generate({2, 4, 6},
                   AT(inside(i[1], 3) && inside(i[2] - 2, 5) ? x[0][with(i, 2, i[2] - 2)] : 1.5))));
  table.push_back(
      {"constant_pad", {reals({0})}, OP(constant_pad(x[0], {1, 1}, 2)), REF(Array{{2}, {2, 2}})});
  const std::pair<PadMode, int64_t (*)(int64_t, int64_t)> modes[] = {
      {PadMode::Reflect,
       [](int64_t k, int64_t size) { return k < size ? std::abs(k) : 2 * (size - 1) - k; }},
      {PadMode::Replicate,
       [](int64_t k, int64_t size) { return std::clamp<int64_t>(k, 0, size - 1); }},
      {PadMode::Circular, [](int64_t k, int64_t size) { return (k + size) % size; }}};
  for (const auto& mode : modes) {
    add("pad", OP(pad(x[0], {4, 1, 0, 2}, mode.first)),
        REF(generate({2, 5, 10},
                     AT(x[0][{i[0], mode.second(i[1], 3), mode.second(i[2] - 4, 5)}]))));
  }
}

/// The weight of an input at that distance from an output, with both in units of inputs.
double kernel_weight(InterpolateMode mode, double distance) {
  const double d = std::abs(distance);
  if (mode != InterpolateMode::Bicubic) return std::max(1 - d, 0.0);
  if (d <= 1) return 1.25 * d * d * d - 2.25 * d * d + 1;
  return d < 2 ? -0.75 * d * d * d + 3.75 * d * d - 6 * d + 3 : 0;
}

Array resized(Array a, const Dims& sizes, InterpolateMode mode, bool align_corners) {
  for (size_t dim = 2; dim < a.shape.size(); ++dim) {
    const int64_t from = a.shape[dim];
    const int64_t to = sizes[dim - 2];
    a = generate(with(a.shape, dim, to), [&](Index i) {
      const int64_t k = i[dim];
      if (mode == InterpolateMode::Nearest) return a[with(i, dim, k * from / to)];
      if (mode == InterpolateMode::NearestExact)
        return a[with(i, dim, (2 * k + 1) * from / (2 * to))];
      const double place =
          align_corners
              ? static_cast<double>(k * (from - 1)) / static_cast<double>(to - 1)
              : static_cast<double>((2 * k + 1) * from - to) / static_cast<double>(2 * to);
      double value = 0;
      for (int64_t tap = -2; tap < from + 2; ++tap) {
        value += kernel_weight(mode, static_cast<double>(tap) - place) *
                 a[with(i, dim, std::clamp<int64_t>(tap, 0, from - 1))];
      }
      return value;
    });
  }
  return a;
}

void add_interpolation(Table& table) {
  const auto add = [&](const Shape& shape, const Dims& sizes, InterpolateMode mode, bool align) {
    table.push_back({"interpolate",
                     {reals(shape)},
                     OP(interpolate(x[0], {.size = sizes, .mode = mode, .align_corners = align})),
                     REF(resized(x[0], sizes, mode, align))});
  };
  add({2, 2, 3, 7}, {8, 4}, InterpolateMode::Nearest, false);
  add({2, 2, 3, 7}, {8, 4}, InterpolateMode::NearestExact, false);
  for (const bool align : {false, true}) {
    add({2, 3, 4}, {9}, InterpolateMode::Linear, align);
    add({1, 2, 3, 7}, {8, 4}, InterpolateMode::Bilinear, align);
    add({1, 2, 3, 7}, {8, 4}, InterpolateMode::Bicubic, align);
    add({1, 2, 2, 3, 4}, {3, 3, 2}, InterpolateMode::Trilinear, align);
  }
  table.push_back({"interpolate",
                   {reals({1, 2, 3, 2})},
                   OP(interpolate(x[0], {.scale_factor = {2}})),
                   REF(resized(x[0], {6, 4}, InterpolateMode::Nearest, false))});
}

}  // namespace

void add_movement_cases(Table& table) {
  add_lookups(table);
  add_advanced_indexing(table);
  add_joins(table);
  add_arrangements(table);
  add_interpolation(table);
}

}  // namespace tensel::test
