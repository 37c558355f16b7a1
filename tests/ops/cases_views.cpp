#include "ops/table.h"

namespace tensel::test {
namespace {

void add_reshapes(Table& table) {
  const Input block = reals({2, 3, 4});
  const auto add = [&](const char* name, const Input& input, Operation operation,
                       const Shape& shape) {
    table.push_back({name, {input}, std::move(operation), REF(Array{shape, x[0].values})});
  };
  add("reshape", block, OP(x[0].reshape({4, -1})), {4, 6});
  add("reshape", reals({}), OP(x[0].reshape({1, 1})), {1, 1});
  add("reshape", reals({2, 0}), OP(x[0].reshape({0, 5})), {0, 5});
  add("view", block, OP(x[0].view({6, 2, 2})), {6, 2, 2});
  add("flatten", block, OP(x[0].flatten(1)), {2, 12});
  add("flatten", reals({}), OP(x[0].flatten()), {1});
  add("unflatten", block, OP(unflatten(x[0], -1, {2, -1})), {2, 3, 2, 2});
  add("squeeze", reals({1, 3, 1}), OP(x[0].squeeze()), {3});
  add("squeeze", reals({1, 3, 1}), OP(x[0].squeeze({1, -1})), {1, 3});
  add("unsqueeze", block, OP(x[0].unsqueeze(-2)), {2, 3, 1, 4});
}

Array part(const Array& a, size_t dim, int64_t start, int64_t length) {
  return generate(with(a.shape, dim, length), AT(a[with(i, dim, i[dim] + start)]));
}

void add_rearranging_views(Table& table) {
  const auto add = [&](const char* name, Operation operation, Reference reference) {
    table.push_back({name, {reals({2, 3, 5})}, std::move(operation), std::move(reference)});
  };
  add("permute", OP(x[0].permute({2, 0, 1})),
      REF(generate({5, 2, 3}, AT(x[0][{i[1], i[2], i[0]}]))));
  add("transpose", OP(x[0].transpose(-1, 1)), REF(transposed(x[0])));
  add("t", OP(x[0][1].t()), REF(generate({5, 3}, AT(x[0][{1, i[1], i[0]}]))));
  add("movedim", OP(movedim(x[0], 0, -1)), REF(generate({3, 5, 2}, AT(x[0][{i[2], i[0], i[1]}]))));
  add("expand", OP(x[0].unsqueeze(1).expand({3, -1, 2, 3, 5})),
      REF(generate({3, 2, 2, 3, 5}, AT(x[0][{i[1], i[3], i[4]}]))));
  add("slice", OP(x[0].slice(2, 1, 100, 2)),
      REF(generate({2, 3, 2}, AT(x[0][with(i, 2, 1 + 2 * i[2])]))));
  add("slice", OP(x[0].slice(-1, -2, {}, -3)),
      REF(generate({2, 3, 2}, AT(x[0][with(i, 2, 3 - 3 * i[2])]))));
  add("slice", OP(x[0].slice(1, 2, 1)), REF(Array{{2, 0, 5}, {}}));
  add("narrow", OP(x[0].narrow(2, -4, 3)), REF(part(x[0], 2, 1, 3)));
  add("select", OP(x[0].select(1, -1)), REF(generate({2, 5}, AT(x[0][{i[0], 2, i[1]}]))));
  add("split_with_sizes", OP(split_with_sizes(x[0], {1, 0, 4}, 2)),
      REF(Arrays{part(x[0], 2, 0, 1), part(x[0], 2, 1, 0), part(x[0], 2, 1, 4)}));
  add("split", OP(split(x[0], 2, 1)), REF(Arrays{part(x[0], 1, 0, 2), part(x[0], 1, 2, 1)}));
  add("chunk_partly_used", OP(chunk(x[0], 3, -1)[1]), REF(part(x[0], 2, 2, 2)));
  add("unbind", OP(unbind(x[0])),
      REF(Arrays{{{3, 5}, part(x[0], 0, 0, 1).values}, {{3, 5}, part(x[0], 0, 1, 1).values}}));
  add("diagonal", OP(diagonal(x[0], 1, 1, 2)),
      REF(generate({2, 3}, AT(x[0][{i[0], i[1], i[1] + 1}]))));
  add("diagonal", OP(diagonal(x[0], -4, 2, 0)), REF(generate({3, 1}, AT(x[0][{0, i[0], 4}]))));
  add("diagonal", OP(diagonal(x[0], 7)), REF(Array{{5, 0}, {}}));
  add("index_view", OP(index(x[0], {-1, NewAxis{}, Ellipsis{}, Slice{{}, {}, -2}})),
      REF(generate({1, 3, 3}, AT(x[0][{1, i[1], 4 - 2 * i[2]}]))));
  table.push_back(
      {"meshgrid",
       {reals({2}), reals({3})},
       OP(meshgrid(x, MeshIndexing::XY)),
       REF(Arrays{generate({3, 2}, AT(x[0][{i[1]}])), generate({3, 2}, AT(x[1][{i[0]}]))})});
}

/// `write` changes `y`, a copy of the first input, in place.
void add_write(Table& table, const char* name, std::vector<Input> inputs,
               void (*write)(const Tensor& y, const Tensors& x),
               double (*element)(const Arrays& x, Index i)) {
  const auto operation = [=](const Tensors& x) {
    const Tensor y = x[0].clone();
    write(y, x);
    return y;
  };
  table.push_back(
      {name, std::move(inputs), operation, REF(generate(x[0].shape, AT(element(x, i))))});
}

#define WRITE(...) [](const Tensor& y, [[maybe_unused]] const Tensors& x) { __VA_ARGS__; }
#define GIVES(...) \
  []([[maybe_unused]] const Arrays& x, [[maybe_unused]] Index i) -> double { return __VA_ARGS__; }

void add_writes(Table& table) {
  for (const Shape& shape : assorted_shapes()) {
    const std::vector<Input> two = {reals(shape), reals(shape, 0.5, 2)};
    add_write(table, "copy_", two, WRITE(y.copy_(x[1])), GIVES(x[1][i]));
    add_write(table, "fill_", two, WRITE(y.fill_(1.5)), GIVES(1.5));
    add_write(table, "zero_", two, WRITE(y.zero_()), GIVES(0));
    add_write(table, "add_", two, WRITE(y += x[1]), GIVES(x[0][i] + x[1][i]));
    add_write(table, "sub_", two, WRITE(y -= x[1]), GIVES(x[0][i] - x[1][i]));
    add_write(table, "mul_", two, WRITE(y *= x[1]), GIVES(x[0][i] * x[1][i]));
    add_write(table, "div_", two, WRITE(y /= x[1]), GIVES(x[0][i] / x[1][i]));
  }
  const std::vector<Input> in = {reals({5, 5}), reals({5})};
  add_write(table, "set", in, WRITE(y.set({1, -1}, 3)), GIVES(i == Dims{1, 4} ? 3 : x[0][i]));
  add_write(table, "write_row", in, WRITE(y[2].copy_(x[1])), GIVES(i[0] == 2 ? x[1][i] : x[0][i]));
  add_write(table, "write_transposed", in, WRITE(y.t().mul_(x[1])), GIVES(x[0][i] * x[1][{i[0]}]));
  add_write(table, "write_stepped", in, WRITE(y.slice(0, {}, {}, -2).add_(x[1])),
            GIVES(x[0][i] + (i[0] % 2 == 0 ? x[1][i] : 0)));
  add_write(table, "write_view_of_view", in,
            WRITE(y.t().unsqueeze(0).select(1, 3).slice(1, {}, {}, -1).copy_(x[1])),
            GIVES(i[1] == 3 ? x[1][{4 - i[0]}] : x[0][i]));
  add_write(table, "write_chunk", in, WRITE(chunk(y, 2)[1].sub_(x[1])),
            GIVES(x[0][i] - (i[0] >= 3 ? x[1][i] : 0)));
  add_write(table, "write_diagonal", in, WRITE(diagonal(y).copy_(x[1])),
            GIVES(i[0] == i[1] ? x[1][i] : x[0][i]));
  add_write(table, "write_own_transpose", in, WRITE(y.add_(y.t())),
            GIVES(x[0][i] + x[0][{i[1], i[0]}]));
  add_write(table, "write_own_row", in, WRITE(y.sub_(y[0])), GIVES(x[0][i] - x[0][{0, i[1]}]));
  add_write(table, "write_shifted", in, WRITE(y.slice(0, 1).copy_(y.slice(0, 0, -1))),
            GIVES(x[0][{i[0] == 0 ? 0 : i[0] - 1, i[1]}]));
  add_write(table, "view_sees_later_write", in,
            WRITE(const Tensor row = y[0]; y.add_(x[1]); y[4].copy_(row * 2)),
            GIVES(i[0] == 4 ? 2 * (x[0][{0, i[1]}] + x[1][i]) : x[0][i] + x[1][i]));

  const Input places = listed({3}, {4, 0, 1});
  const Input mask = bools({5, 5});
  add_write(table, "index_copy_", {in[0], places, reals({5, 3})},
            WRITE(index_copy_(y, 1, x[1], x[2])),
            GIVES(i[1] == 4 ? x[2][{i[0], 0}] : (i[1] < 2 ? x[2][{i[0], i[1] + 1}] : x[0][i])));
  add_write(table, "index_copy_", {in[0], listed({2}, {2, 3}), reals({2, 5})},
            WRITE(index_copy_(y, 0, x[1], x[2])),
            GIVES(i[0] / 2 == 1 ? x[2][{i[0] - 2, i[1]}] : x[0][i]));
  add_write(table, "index_put_", in, WRITE(index_put_(y, {Slice{}, 1}, x[1])),
            GIVES(i[1] == 1 ? x[1][{i[0]}] : x[0][i]));
  add_write(table, "index_put_", {in[0], mask}, WRITE(index_put_(y, {x[1]}, 3)),
            GIVES(x[1][i] != 0 ? 3 : x[0][i]));
  add_write(table, "index_put_", {in[0], bools({5}), in[1]}, WRITE(index_put_(y, {x[1]}, x[2])),
            GIVES(x[1][{i[0]}] != 0 ? x[2][i] : x[0][i]));
  add_write(table, "index_put_", {in[0], bools({5}), reals({5, 1})},
            WRITE(index_put_(y, {Ellipsis{}, x[1]}, x[2], true)),
            GIVES(x[0][i] + x[1][i] * x[2][i]));
  add_write(table, "index_put_", {in[0], listed({2}, {-1, 0}), reals({2})},
            WRITE(index_put_(y, {x[1], x[1]}, x[2])),
            GIVES(i[0] == i[1] && i[0] % 4 == 0 ? x[2][{1 - i[0] / 4}] : x[0][i]));
  add_write(table, "index_put_", {in[0], listed({2}, {3, 3}), reals({2, 5})},
            WRITE(index_put_(y, {x[1]}, x[2], true)),
            GIVES(x[0][i] + (i[0] == 3 ? x[2][{0, i[1]}] + x[2][{1, i[1]}] : 0)));
  add_write(table, "index_put_", {reals({2, 3, 4}), listed({2}, {0, 1}), reals({2, 3})},
            WRITE(index_put_(y, {x[1], Slice{}, x[1]}, x[2])),
            GIVES(i[0] == i[2] ? x[2][{i[0], i[1]}] : x[0][i]));
}

void add_factories(Table& table) {
  // The input only gives the dtype.
  const auto add = [&](const char* name, Operation operation, const Array& expected) {
    table.push_back({name, {reals({2})}, std::move(operation), REF(expected)});
  };
  add("zeros", OP(zeros({1, 2}, x[0].dtype())), {{1, 2}, {0, 0}});
  add("ones", OP(ones({}, x[0].dtype())), {{}, {1}});
  add("full", OP(full({2}, -2.5, x[0].dtype())), {{2}, {-2.5, -2.5}});
  add("empty", OP(empty({2}, x[0].dtype()).fill_(4)), {{2}, {4, 4}});
  add("like",
      OP(stack({zeros_like(x[0]), ones_like(x[0]), full_like(x[0], 3), empty_like(x[0]).fill_(4)})),
      {{4, 2}, {0, 0, 1, 1, 3, 3, 4, 4}});
  add("arange", OP(arange(1, -0.1, -0.5, x[0].dtype())), {{3}, {1, 0.5, 0}});
  add("arange", OP(arange(3)), {{3}, {0, 1, 2}});
  add("tensor", OP(tensor({{1.0, 2.0}, {3.0, 4.0}}, x[0].dtype())), {{2, 2}, {1, 2, 3, 4}});
  add("eye", OP(eye(2, 3, x[0].dtype())), {{2, 3}, {1, 0, 0, 0, 1, 0}});
  add("linspace", OP(linspace(1, -1, 5, x[0].dtype())), {{5}, {1, 0.5, 0, -0.5, -1}});
  add("linspace", OP(linspace(3, 7, 1, x[0].dtype())), {{1}, {3}});
}

}  // namespace

void add_view_cases(Table& table) {
  add_reshapes(table);
  add_rearranging_views(table);
  add_writes(table);
  add_factories(table);
}

}  // namespace tensel::test
