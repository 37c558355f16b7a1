#include <cmath>

#include "ops/table.h"

namespace tensel::test {
namespace {

Array plus(const Array& a, const Array& b) { return each(a, b, std::plus<double>()); }

void add_matmuls(Table& table) {
  const std::pair<Shape, Shape> shapes[] = {
      {{7, 5}, {5, 19}},   {{1, 37}, {37, 9}},        {{9, 37}, {37, 1}}, {{2, 3, 5}, {5, 4}},
      {{3, 5}, {2, 5, 4}}, {{2, 1, 3, 5}, {3, 5, 4}}, {{2, 0}, {0, 3}},   {{0, 3}, {3, 2}}};
  for (const auto& [a, b] : shapes) {
    table.push_back(
        {"matmul", {reals(a), reals(b)}, OP(matmul(x[0], x[1])), REF(matrix_product(x[0], x[1]))});
    const auto fused = [](const Tensors& x) {
      return matmul(x[0], x[1], [&](const Tensor& y) { return tanh(y / 8 + x[2]) * y; });
    };
    const auto post = [](double y, double bias) { return std::tanh(y / 8 + bias) * y; };
    table.push_back({"matmul_post",
                     {reals(a), reals(b), reals({b.back()})},
                     fused,
                     REF(each(matrix_product(x[0], x[1]), x[2], post))});
  }
  const Input vector = reals({19});
  table.push_back({"matmul_integers",
                   {integers({3, 5}, -9, 9), integers({5, 4}, -9, 9)},
                   OP(x[0].matmul(x[1])),
                   REF(matrix_product(x[0], x[1]))});
  table.push_back({"matmul_vector",
                   {reals({2, 3, 19}), vector},
                   OP(matmul(x[0], x[1])),
                   REF(fold(each(x[0], x[1], std::multiplies<double>()), {2}, false, total))});
  table.push_back(
      {"matmul_vector",
       {vector, reals({2, 19, 3})},
       OP(matmul(x[0], x[1])),
       REF(fold(each(x[0], transposed(x[1]), std::multiplies<double>()), {2}, false, total))});
  table.push_back({"matmul_own_transpose",
                   {reals({5, 9})},
                   OP(matmul(x[0], x[0].t())),
                   REF(matrix_product(x[0], transposed(x[0])))});
  const auto centred = [](const Tensors& x) {
    return matmul(x[0], x[1], [](const Tensor& y) { return y - y.mean(1, true); });
  };
  table.push_back(
      {"matmul_post_reduces",
       {reals({3, 5}), reals({5, 9})},
       centred,
       REF(each(matrix_product(x[0], x[1]), fold(matrix_product(x[0], x[1]), {1}, true, average),
                std::minus<double>()))});

  const std::vector<Input> three = {reals({7, 5}), reals({5, 19}), reals({7, 19})};
  const auto doubled = [](const Tensor& y) { return y + y; };
  table.push_back({"matmul_out", three, OP(matmul_out(full_like(x[2], NAN), x[0], x[1])),
                   REF(matrix_product(x[0], x[1])), Limit::NoGradient});
  table.push_back({"matmul_out", three,
                   OP(matmul_out(x[2].clone(), x[0], x[1], {.accumulate = true})),
                   REF(plus(matrix_product(x[0], x[1]), x[2])), Limit::NoGradient});
  table.push_back({"matmul_out", three,
                   OP(matmul_out(x[2].clone(), x[0], x[1], doubled, {.accumulate = true})),
                   REF(plus(matrix_product(x[0], plus(x[1], x[1])), x[2])), Limit::NoGradient});
  const auto onto_operand = [](const Tensors& x) {
    const Tensor y = x[0].clone();
    return matmul_out(y, y, y);
  };
  table.push_back({"matmul_out_overlapping",
                   {reals({19, 19})},
                   onto_operand,
                   REF(matrix_product(x[0], x[0])),
                   Limit::NoGradient});

  table.push_back({"linear",
                   {reals({2, 3, 5}), reals({19, 5}), vector},
                   OP(linear(x[0], x[1], x[2])),
                   REF(plus(matrix_product(x[0], transposed(x[1])), x[2]))});
  table.push_back({"linear",
                   {vector, reals({4, 19})},
                   OP(linear(x[0], x[1])),
                   REF(fold(each(x[0], x[1], std::multiplies<double>()), {1}, false, total))});
  table.push_back({"add_bias",
                   {reals({2, 19, 3}), vector},
                   OP(add_bias(x[0], x[1], 1)),
                   REF(plus(x[0], {{19, 1}, x[1].values}))});
  table.push_back({"outer",
                   {reals({3}), vector},
                   OP(outer(x[0], x[1])),
                   REF(generate({3, 19}, AT(x[0][{i[0]}] * x[1][i])))});
  table.push_back({"dot",
                   {vector, vector},
                   OP(dot(x[0], x[1])),
                   REF(Array{{}, {sum_over({19}, AT(x[0][i] * x[1][i]))}})});
  table.push_back(
      {"mm", {three[0], three[1]}, OP(mm(x[0], x[1])), REF(matrix_product(x[0], x[1]))});
  table.push_back({"bmm",
                   {reals({2, 3, 5}), reals({2, 5, 4})},
                   OP(bmm(x[0], x[1])),
                   REF(matrix_product(x[0], x[1]))});
  table.push_back({"addmm",
                   {vector, three[0], three[1]},
                   OP(addmm(x[0], x[1], x[2], 0.5, -2)),
                   REF(each(x[0], matrix_product(x[1], x[2]),
                            [](double c, double y) { return c / 2 - 2 * y; }))});
  table.push_back({"baddbmm",
                   {reals({3, 1}), reals({2, 3, 5}), reals({2, 5, 4})},
                   OP(baddbmm(x[0], x[1], x[2])),
                   REF(plus(x[0], matrix_product(x[1], x[2])))});
  const auto dots = [](const Array& a, const Array& b) {
    return fold(each(a, b, std::multiplies<double>()), {1}, false, total);
  };
  table.push_back({"mv", {three[1], vector}, OP(mv(x[0], x[1])), REF(dots(x[0], x[1]))});
  table.push_back(
      {"cosine_similarity",
       {three[1], reals({1, 19})},
       OP(cosine_similarity(x[0], x[1])),
       REF(each(dots(x[0], x[1]), dots(x[0], x[0]), dots(x[1], x[1]),
                [](double ab, double aa, double bb) { return ab / std::sqrt(aa * bb); }))});
}

/// Sums over every assignment of the lowercase labels.
Array einsum_by_loops(const std::vector<std::string>& subscripts, const std::string& output,
                      const Arrays& operands) {
  std::string labels;
  Shape sizes;
  for (size_t k = 0; k < operands.size(); ++k) {
    for (size_t dim = 0; dim < subscripts[k].size(); ++dim) {
      if (labels.find(subscripts[k][dim]) == std::string::npos) {
        labels += subscripts[k][dim];
        sizes.push_back(1);
      }
      if (operands[k].shape[dim] != 1)
        sizes[labels.find(subscripts[k][dim])] = operands[k].shape[dim];
    }
  }
  const auto pick = [&](const std::string& subscript, const Dims& all) {
    Dims picked;
    for (const char label : subscript) picked.push_back(all[labels.find(label)]);
    return picked;
  };
  Array result = generate(pick(output, sizes), AT(0));
  for_each_index(sizes, [&](Index i) {
    double term = 1;
    for (size_t k = 0; k < operands.size(); ++k) term *= operands[k][pick(subscripts[k], i)];
    result[pick(output, i)] += term;
  });
  return result;
}

void add_einsums(Table& table) {
  struct Equation {
    std::string text;
    /// The same, spelled out.
    std::vector<std::string> subscripts;
    std::string output;
    std::vector<Shape> shapes;
  };
  const Equation equations[] = {
      {"ij,jk->ki", {"ij", "jk"}, "ki", {{3, 4}, {4, 5}}},
      {"kj, ji", {"kj", "ji"}, "ik", {{3, 4}, {4, 5}}},
      {"aB", {"ab"}, "ba", {{3, 4}}},
      {"ii", {"ii"}, "", {{4, 4}}},
      {"ijii->ji", {"ijii"}, "ji", {{3, 2, 3, 3}}},
      {"i,j->ij", {"i", "j"}, "ij", {{3}, {4}}},
      {"ij,kl->j", {"ij", "kl"}, "j", {{2, 3}, {2, 2}}},
      {",i->i", {"", "i"}, "i", {{}, {3}}},
      {"bqhd,bkhd->bhqk", {"bqhd", "bkhd"}, "bhqk", {{2, 3, 2, 4}, {2, 5, 2, 4}}},
      {"...ij,...jk", {"abij", "bjk"}, "abik", {{2, 1, 3, 4}, {3, 4, 2}}},
      {"i...j->j", {"iabj"}, "j", {{2, 3, 2, 4}}},
      {"ij,jk->ik", {"ij", "jk"}, "ik", {{3, 1}, {4, 5}}},
      {"ij,jk->ik", {"ij", "jk"}, "ik", {{3, 0}, {0, 5}}},
      {"ij,kl,jk,l->i", {"ij", "kl", "jk", "l"}, "i", {{2, 3}, {4, 2}, {3, 4}, {2}}},
      {"bi,bi,bi->b", {"bi", "bi", "bi"}, "b", {{2, 3}, {2, 3}, {2, 3}}},
  };
  for (const Equation& e : equations) {
    std::vector<Input> inputs;
    for (const Shape& shape : e.shapes) inputs.push_back(reals(shape));
    table.push_back(
        {"einsum", inputs, OP(einsum(e.text, x)), REF(einsum_by_loops(e.subscripts, e.output, x))});
  }
}

}  // namespace

void add_product_cases(Table& table) {
  add_matmuls(table);
  add_einsums(table);
}

}  // namespace tensel::test
