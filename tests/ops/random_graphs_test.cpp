// Random programs must do the same compiled as they do eagerly: the same results, the same writes
// to arguments and captured tensors, and the same sharing of memory.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "ops/table.h"
#include "support/expect.h"
#include "tensel/compile.h"

namespace tensel::test {
namespace {

/// A step is a few choices, each read modulo the number of options, so that every list of steps is
/// a valid program and shrinks to a valid one.
using Step = std::array<uint8_t, 6>;
using Program = std::vector<Step>;

constexpr int64_t kMostElements = 4000;

struct Value {
  Tensor tensor;
  /// False for a view in which several elements may share one address.
  bool writable = true;
};

/// Runs steps, each of which adds a value or writes to one, and notes what they did.
class Interpreter {
 public:
  /// In `training`, only fresh copies are written to, because gradients need the other values.
  Interpreter(const Tensors& tensors, bool training) : training_(training) {
    for (const Tensor& tensor : tensors) values_.push_back({tensor});
  }

  void run(const Step& step) {
    step_ = step;
    next_ = 0;
    const int64_t kind = choose(12);
    const Value a = pick([](const Tensor&) { return true; });
    if (kind >= 10 && !training_) {
      if (a.writable) write(a.tensor);
      listing_ << "\n";
      return;
    }
    const Value result = kind < 2    ? Value{unary(a.tensor)}
                         : kind < 4  ? Value{binary(a.tensor)}
                         : kind < 7  ? view(a)
                         : kind == 7 ? Value{reduction(a.tensor)}
                         : kind == 8 ? Value{product(a.tensor)}
                         : kind == 9 ? Value{movement(a.tensor)}
                                     : Value{written_copy(a.tensor)};
    const bool kept = result.tensor.numel() <= kMostElements && result.tensor.dim() <= 4;
    values_.push_back(kept ? result : a);
    listing_ << "-> v" << values_.size() - 1 << values_.back().tensor.shape() << "\n";
  }

  /// The last three.
  std::vector<Value> results() const { return {values_.end() - 3, values_.end()}; }
  std::string listing() const { return listing_.str(); }

 private:
  int64_t choose(int64_t options) {
    const size_t turn = next_++;
    return (step_[turn % step_.size()] >> (turn / step_.size())) % options;
  }

  /// A value that fits, counted back from the newest. Undefined if there is none.
  Value pick(FunctionRef<bool(const Tensor&)> fits) {
    const auto count = std::ssize(values_);
    const int64_t back = choose(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = (2 * count - 1 - back - i) % count;
      if (!fits(values_[place].tensor)) continue;
      listing_ << "v" << place << " ";
      return values_[place];
    }
    return {};
  }

  /// A value that broadcasts with `a`; to its very shape if `within`.
  Tensor partner(const Tensor& a, bool within) {
    const Value found = pick([&](const Tensor& b) {
      for (int64_t dim = -std::min(a.dim(), b.dim()); dim < 0; ++dim) {
        if (b.size(dim) != a.size(dim) && b.size(dim) != 1 && (within || a.size(dim) != 1))
          return false;
      }
      return !within || b.dim() <= a.dim();
    });
    return found.tensor.defined() ? found.tensor : full({}, 0.5, float64);
  }

#define NOTED(...) (listing_ << #__VA_ARGS__ << " ", __VA_ARGS__)

  int64_t axis(const Tensor& a) {
    const int64_t dim = choose(std::max<int64_t>(a.dim(), 1));
    listing_ << "d=" << dim << " ";
    return dim;
  }

  Tensor unary(const Tensor& a) {
    switch (choose(8)) {
      case 0: return NOTED(-a);
      case 1: return NOTED(tanh(a));
      case 2: return NOTED(sigmoid(a));
      case 3: return NOTED(relu(a - 0.1));
      case 4: return NOTED(a * 1 + 0);
      case 5: return NOTED(a.clone());
      case 6: return NOTED(a.to(float32).to(float64));
      default: return NOTED(full_like(a, 0.25));
    }
  }

  Tensor binary(const Tensor& a) {
    const Tensor b = partner(a, false);
    switch (choose(5)) {
      case 0: return NOTED(a + b);
      case 1: return NOTED(a - b);
      case 2: return NOTED(a * tanh(b));
      case 3: return NOTED(a / (square(b) + 1));
      default: return NOTED(where(a > 0.3, a, b));
    }
  }

  Value view(const Value& value) {
    const Tensor& a = value.tensor;
    if (a.dim() == 0) return {NOTED(a.unsqueeze(0)), value.writable};
    const int64_t d = axis(a);
    switch (choose(8)) {
      case 0: return {NOTED(a.transpose(d, -1)), value.writable};
      case 1: return {NOTED(a.slice(d, {}, {}, -1)), value.writable};
      case 2: return {NOTED(a.slice(d, {}, {}, 2)), value.writable};
      case 3: return {NOTED(a.slice(d, a.size(d) / 2)), value.writable};
      case 4: return {NOTED(a.select(d, -1)), value.writable};
      case 5: return {NOTED(a.unsqueeze(d)), value.writable};
      case 6: return {NOTED(a.flatten(d)), value.writable};
      default: return {NOTED(a.narrow(d, 0, 1).expand(a.shape())), false};
    }
  }

  Tensor reduction(const Tensor& a) {
    const int64_t d = axis(a);
    switch (choose(6)) {
      case 0: return NOTED(a.sum(d));
      case 1: return NOTED(a.mean(d, true));
      case 2: return NOTED(a.amax(d, true));
      case 3: return NOTED(a.mean());
      case 4: return NOTED(softmax(a, d));
      default: return NOTED(cumsum(a, d));
    }
  }

  Tensor product(const Tensor& a) {
    if (a.dim() == 0) return NOTED(square(tanh(a)));
    const Tensor b = pick([&](const Tensor& t) {
                       return t.dim() >= 1 && t.dim() <= 2 && t.size(0) == a.size(-1);
                     }).tensor;
    if (!b.defined()) return NOTED(layer_norm(a, a.size(-1), {}, {}, 0.1));
    if (choose(2) == 0) return NOTED(matmul(a, b) / 4);
    return NOTED(matmul(a, b, [&](const Tensor& y) { return tanh(y + partner(y, true)); }));
  }

  Tensor movement(const Tensor& a) {
    if (a.dim() == 0) return NOTED(stack({a, a}));
    const int64_t d = axis(a);
    const Tensor places = arange(a.size(d) + 1) * 2 % a.size(d);
    switch (choose(4)) {
      case 0: return NOTED(index_select(a, d, places));
      case 1: return NOTED(constant_pad(a, {1, 0}, 2));
      default: break;
    }
    const Tensor b = pick([&](const Tensor& t) {
                       return t.dim() == a.dim() && with(t.shape(), d, 0) == with(a.shape(), d, 0);
                     }).tensor;
    return NOTED(cat({a, b}, d));
  }

  void write(const Tensor& a) {
    const Tensor b = partner(a, true);
    switch (choose(5)) {
      case 0: NOTED(a.copy_(b)); break;
      case 1: NOTED(a.add_(b)); break;
      case 2: NOTED(a.mul_(tanh(b))); break;
      case 3: NOTED(index_put_(a, {a > 0.3}, -0.5)); break;
      default: NOTED(a.fill_(0.75));
    }
  }

  Tensor written_copy(const Tensor& a) {
    const Tensor copy = NOTED(a.clone());
    const Value part = view({copy});
    if (part.writable) write(part.tensor);
    return copy;
  }

  bool training_;
  std::vector<Value> values_;
  Step step_{};
  size_t next_ = 0;
  std::ostringstream listing_;
};

Tensor wave(const Shape& shape, double phase) {
  return tensor(generate(shape, AT(std::sin(phase += 1.7))).values, shape);
}

/// The tensors that one copy of a program captures or is given, and all that it has returned.
class World {
 public:
  World(const Program& program, int64_t size, bool training)
      : program_(program),
        training_(training),
        captured_{wave({size, size}, 1), wave({size}, 2)},
        given_{wave({size, size}, 3), wave({size, size}, 4)} {
    for (const Tensor& parameter : captured_) parameter.requires_grad_(training);
  }

  Tensors step(const Tensors& arguments) {
    Interpreter interpreter({captured_[0], captured_[1], arguments[0], arguments[1]}, training_);
    for (const Step& step : program_) interpreter.run(step);
    listing_ = interpreter.listing();
    Tensors results;
    writable_.clear();
    for (const Value& value : interpreter.results()) {
      results.push_back(value.tensor);
      writable_.push_back(value.writable);
    }
    return training_ ? Tensors{descend(results)} : results;
  }

  /// Calls `function` with arguments that share memory in one of several ways.
  void call(FunctionRef<Tensors(const Tensors&)> function, uint8_t aliasing) {
    const Tensor& x = given_[0];
    const Tensor second[] = {given_[1], given_[1].t(),          x,
                             x.t(),     x.slice(0, {}, {}, -1), captured_[0].detach()};
    const Tensors results = function({x, second[aliasing % std::size(second)]});
    // A result that is a view must still be one, and one that is not must have its own memory.
    for (size_t i = 0; i < results.size(); ++i) {
      if (!training_ && writable_[i]) results[i].mul_(0.5);
      returned_.push_back(results[i]);
    }
  }

  Tensors everything() const {
    Tensors all = {captured_[0], captured_[1], given_[0], given_[1]};
    all.insert(all.end(), returned_.begin(), returned_.end());
    return all;
  }
  const std::string& listing() const { return listing_; }

 private:
  /// One step of gradient descent. The second parameter's gradient accumulates over calls.
  Tensor descend(const Tensors& results) const {
    Tensor loss = captured_[0].mean() + captured_[1].mean();
    for (const Tensor& result : results) loss = loss + mean(sin(result));
    captured_[0].set_grad({});
    loss.backward();
    const NoGrad no_recording;
    for (const Tensor& parameter : captured_) parameter.sub_(parameter.grad() * 0.1);
    return loss.detach();
  }

  const Program& program_;
  bool training_;
  Tensors captured_;
  Tensors given_;
  Tensors returned_;
  std::vector<bool> writable_;
  std::string listing_;
};

void compare_with_eager(bool training, bool optimize) {
  const auto any_step = rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<Step>());
  const Program program = *rc::gen::scale(0.3, rc::gen::container<Program>(any_step));
  const int64_t size = *rc::gen::element<int64_t>(2, 1, 5, 19);
  const Step aliasing = *any_step;

  World eager(program, size, training);
  World traced(program, size, training);
  const auto compiled =
      compile([&](const Tensors& x) { return traced.step(x); }, {.optimize = optimize});
  for (const size_t call : {0, 0, 1, 0}) {
    eager.call([&](const Tensors& x) { return eager.step(x); }, aliasing[call]);
    RC_LOG() << "aliasing " << static_cast<int>(aliasing[call] % 6) << "\n";
    if (eager.everything().size() <= 7) RC_LOG() << eager.listing();
    traced.call(compiled, aliasing[call]);
    const Tensors expected = eager.everything();
    const Tensors actual = traced.everything();
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto same = matches(actual[i], expected[i], {.rtol = 1e-9, .atol = 1e-9});
      if (!same) RC_FAIL("tensor " + std::to_string(i) + ": " + same.message());
    }
  }
}

RC_GTEST_PROP(RandomGraphs, WritesMatchEager, ()) { compare_with_eager(false, true); }
RC_GTEST_PROP(RandomGraphs, WritesMatchEagerWithNoPasses, ()) { compare_with_eager(false, false); }
RC_GTEST_PROP(RandomGraphs, TrainingMatchesEager, ()) { compare_with_eager(true, true); }
RC_GTEST_PROP(RandomGraphs, TrainingMatchesEagerWithNoPasses, ()) {
  compare_with_eager(true, false);
}

}  // namespace
}  // namespace tensel::test
