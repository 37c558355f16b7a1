#include <cmath>

#include "ops/table.h"

namespace tensel::test {
namespace {

struct Attention {
  Shape query;
  Shape key;
  int64_t value_size;
  AttentionOptions options = {};
  std::vector<Input> mask = {};

  Array reference(const Arrays& x) const {
    const size_t last = query.size() - 1;
    // The heads that serve each head of the queries.
    const auto served = [&](const Array& a) {
      if (!options.enable_gqa) return a;
      return generate(with(a.shape, 1, query[1]), AT(a[with(i, 1, i[1] / (query[1] / key[1]))]));
    };
    const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.back())));
    const Array scores = matrix_product(x[0], transposed(served(x[1])));
    const Array weights = generate(scores.shape, [&](Index i) {
      if (options.is_causal && i[last] > i[last - 1]) return 0.0;
      const double factor =
          mask.empty() ? 1 : (mask[0].dtype == bool_ ? x[3][i] : std::exp(x[3][i]));
      return std::exp(scores[i] * scale) * factor;
    });
    const Array totals = fold(weights, {static_cast<int64_t>(last)}, true, total);
    return matrix_product(
        each(weights, totals, [](double w, double sum) { return sum == 0 ? 0 : w / sum; }),
        served(x[2]));
  }
};

void add_attention(Table& table) {
  const Attention rows[] = {
      {{2, 2, 5, 9}, {2, 2, 7, 9}, 11},
      {{3, 4}, {5, 4}, 2, {.scale = 0.3}},
      {{1, 2, 19, 8}, {1, 2, 19, 8}, 8, {.is_causal = true}},
      {{1, 1, 70, 3}, {1, 1, 133, 3}, 2, {.is_causal = true}},
      {{2, 6, 4}, {2, 3, 4}, 4, {.is_causal = true}},
      {{2, 3, 1, 4}, {1, 3, 9, 4}, 4},
      {{2, 4, 3, 5}, {2, 2, 6, 5}, 3, {.enable_gqa = true}},
      {{2, 2, 6, 4}, {2, 2, 2, 4}, 3, {}, {bools({2, 1, 6, 2})}},
      {{2, 2, 3, 4}, {2, 2, 9, 4}, 3, {}, {reals({3, 9})}},
      {{0, 2, 3, 4}, {0, 2, 5, 4}, 3},
      {{2, 3, 4}, {2, 0, 4}, 3},
  };
  for (const Attention& row : rows) {
    std::vector<Input> inputs = {reals(row.query, -1, 1), reals(row.key, -1, 1),
                                 reals(with(row.key, row.key.size() - 1, row.value_size))};
    inputs.insert(inputs.end(), row.mask.begin(), row.mask.end());
    const auto operation = [=](const Tensors& x) {
      AttentionOptions options = row.options;
      if (x.size() > 3) options.attn_mask = x[3];
      return scaled_dot_product_attention(x[0], x[1], x[2], options);
    };
    table.push_back({"attention", inputs, operation, REF(row.reference(x))});
  }
}

void add_rotary(Table& table) {
  for (const bool interleaved : {false, true}) {
    const auto element = [=](const Arrays& x, Index i) {
      const int64_t feature = i[2];
      const int64_t pair = interleaved ? feature / 2 : feature % 5;
      const int64_t partner = interleaved ? feature ^ 1 : (feature + 5) % 10;
      const double angle = x[1][{i[1]}] * std::pow(100, static_cast<double>(pair) / -5);
      return x[0][i] * std::cos(angle) +
             x[0][with(i, 2, partner)] * std::sin(partner > feature ? -angle : angle);
    };
    table.push_back({"rotary_embedding",
                     {reals({2, 3, 10}), integers({3}, 0, 500)},
                     OP(rotary_embedding(x[0], x[1], {.base = 100, .interleaved = interleaved})),
                     REF(generate({2, 3, 10}, AT(element(x, i))))});
  }
}

enum class Cell : uint8_t { Tanh, Relu, Gru, Lstm };

constexpr int64_t kSteps = 3;
constexpr int64_t kBatch = 2;
constexpr int64_t kFeatures = 4;
constexpr int64_t kHidden = 3;

/// The inputs are x, h and c, and then four tensors for each set of weights.
struct Recurrent {
  Cell cell;
  int64_t layers = 1;
  int64_t directions = 1;
  bool batch_first = false;
  int64_t steps = kSteps;

  std::vector<Input> inputs() const {
    const Input state = reals({layers * directions, kBatch, kHidden}, -1, 1);
    std::vector<Input> result = {reals(sequence_shape(kFeatures)), state, state};
    const int64_t rows = kHidden * (cell == Cell::Lstm ? 4 : (cell == Cell::Gru ? 3 : 1));
    for (int64_t set = 0; set < layers * directions; ++set) {
      const int64_t width = set < directions ? kFeatures : directions * kHidden;
      for (const Shape& shape :
           {Shape{rows, width}, Shape{rows, kHidden}, Shape{rows}, Shape{rows}}) {
        result.push_back(reals(shape, -0.5, 0.5));
      }
    }
    return result;
  }

  Shape sequence_shape(int64_t width) const { return place(steps, kBatch, width); }
  Dims place(int64_t time, int64_t sample, int64_t feature) const {
    return batch_first ? Dims{sample, time, feature} : Dims{time, sample, feature};
  }
  Nonlinearity nonlinearity() const {
    return cell == Cell::Relu ? Nonlinearity::Relu : Nonlinearity::Tanh;
  }

  Tensors run(const Tensors& x) const {
    std::vector<RecurrentWeights> weights;
    for (size_t i = 3; i < x.size(); i += 4)
      weights.push_back({x[i], x[i + 1], x[i + 2], x[i + 3]});
    const RecurrentOptions options{.batch_first = batch_first, .bidirectional = directions == 2};
    if (cell == Cell::Lstm) {
      const LstmResult result = lstm(x[0], {x[1], x[2]}, weights, options);
      return {result.output, result.h_n, result.c_n};
    }
    const RecurrentResult result = cell == Cell::Gru
                                       ? gru(x[0], x[1], weights, options)
                                       : rnn(x[0], x[1], weights, options, nonlinearity());
    return {result.output, result.h_n};
  }

  /// The final states, from the cell functions.
  Tensors run_one_step(const Tensors& x) const {
    const RecurrentWeights weights{x[3], x[4], x[5], x[6]};
    if (cell == Cell::Lstm) {
      const LstmState state = lstm_cell(x[0][0], {x[1][0], x[2][0]}, weights);
      return {state.h.unsqueeze(0), state.c.unsqueeze(0)};
    }
    const Tensor h = cell == Cell::Gru ? gru_cell(x[0][0], x[1][0], weights)
                                       : rnn_cell(x[0][0], x[1][0], weights, nonlinearity());
    return {h.unsqueeze(0)};
  }

  /// One unit's new output, given each gate's part from the input and from the state.
  double unit(FunctionRef<double(int64_t)> in, FunctionRef<double(int64_t)> hid, double h,
              double& c) const {
    const auto gate = [&](int64_t g) { return in(g) + hid(g); };
    if (cell == Cell::Lstm) {
      c = logistic(gate(1)) * c + logistic(gate(0)) * std::tanh(gate(2));
      return logistic(gate(3)) * std::tanh(c);
    }
    if (cell == Cell::Gru) {
      const double update = logistic(gate(1));
      return (1 - update) * std::tanh(in(2) + logistic(gate(0)) * hid(2)) + update * h;
    }
    return cell == Cell::Tanh ? std::tanh(gate(0)) : std::max(gate(0), 0.0);
  }

  Arrays reference(const Arrays& x) const {
    Array input = x[0];
    Array h = x[1];
    Array c = x[2];
    for (int64_t layer = 0; layer < layers; ++layer) {
      Array output = generate(sequence_shape(directions * kHidden), AT(0));
      for_each_index({directions, steps}, [&](Index step) {
        const int64_t set = layer * directions + step[0];
        const int64_t time = step[0] == 0 ? step[1] : steps - 1 - step[1];
        const Array* weights = &x[3 + 4 * set];
        const Array before = h;
        for_each_index({kBatch, kHidden}, [&](Index u) {
          const auto part = [&](int side, int64_t gate, FunctionRef<double(Index)> source) {
            const int64_t row = gate * kHidden + u[1];
            return weights[2 + side][{row}] +
                   sum_over({weights[side].shape[1]}, AT(weights[side][{row, i[0]}] * source(i)));
          };
          const Dims here{set, u[0], u[1]};
          h[here] = unit([&](int64_t g) { return part(0, g, AT(input[place(time, u[0], i[0])])); },
                         [&](int64_t g) { return part(1, g, AT(before[{set, u[0], i[0]}])); },
                         before[here], c[here]);
          output[place(time, u[0], step[0] * kHidden + u[1])] = h[here];
        });
      });
      input = output;
    }
    return cell == Cell::Lstm ? Arrays{input, h, c} : Arrays{input, h};
  }
};

void add_recurrent(Table& table) {
  for (const Cell cell : {Cell::Tanh, Cell::Relu, Cell::Gru, Cell::Lstm}) {
    for (const Recurrent& row : {Recurrent{cell}, Recurrent{cell, 2, 2, true}}) {
      table.push_back({"recurrent", row.inputs(), OP(row.run(x)), REF(row.reference(x))});
    }
    const Recurrent one{.cell = cell, .steps = 1};
    const auto states = [=](const Arrays& x) {
      const Arrays all = one.reference(x);
      return Arrays(all.begin() + 1, all.end());
    };
    table.push_back({"recurrent_cell", one.inputs(), OP(one.run_one_step(x)), states});
  }
}

}  // namespace

void add_sequence_cases(Table& table) {
  add_attention(table);
  add_rotary(table);
  add_recurrent(table);
}

}  // namespace tensel::test
