// A backend of plain float32 loops, plugged in through the interface.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/backend.h"
#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

class PlainKernel final : public Kernel {
 public:
  PlainKernel(const KernelRequest& request, int& runs)
      : primitive_(request.primitive),
        inputs_(request.inputs.begin(), request.inputs.end()),
        output_(request.outputs[0]),
        runs_(runs) {}

  void run(const Launch& launch) const override {
    ++runs_;
    for (int64_t i = 0; i < output_.numel(); ++i)
      launch.output<float>(0)[offset_of(output_, output_.rank(), i)] = element(launch, i);
  }

 private:
  float element(const Launch& launch, int64_t index) const {
    const auto read = [&](size_t input, int64_t i) {
      return launch.input<float>(input)[offset_of(inputs_[input], inputs_[input].rank(), i)];
    };
    if (const auto* elementwise = std::get_if<prim::Elementwise>(&primitive_)) {
      const float a = read(0, index);
      const float b = read(inputs_.size() - 1, index);
      switch (elementwise->op) {
        case Op::Add: return a + b;
        case Op::Sub: return a - b;
        case Op::Mul: return a * b;
        case Op::Div: return a / b;
        case Op::Neg: return -a;
        case Op::Exp: return std::exp(a);
        default: return a;
      }
    }
    if (const auto* reduce = std::get_if<prim::Reduce>(&primitive_)) {
      Layout target = contiguous_layout(float32, output_.shape);
      target.shape = inputs_[0].shape;
      for (const int64_t axis : reduce->axes) target.strides[axis] = 0;
      float total = reduce->fold == prim::Fold::Sum ? 0 : -INFINITY;
      for (int64_t i = 0; i < target.numel(); ++i) {
        if (offset_of(target, target.rank(), i) == index)
          total =
              reduce->fold == prim::Fold::Sum ? total + read(0, i) : std::max(total, read(0, i));
      }
      return total;
    }
    const int64_t depth = inputs_[0].shape[1];
    const int64_t columns = output_.shape[1];
    float total = 0;
    for (int64_t k = 0; k < depth; ++k)
      total += read(0, index / columns * depth + k) * read(1, k * columns + index % columns);
    return total;
  }

  Primitive primitive_;
  std::vector<Layout> inputs_;
  Layout output_;
  int& runs_;
};

class PlainBackend final : public Backend {
 public:
  std::string_view name() const override { return "plain"; }
  std::shared_ptr<Allocator> allocator() const override { return system_allocator(); }
  void upload(const void* host, std::byte* device, size_t bytes) const override {
    std::memcpy(device, host, bytes);
  }
  void download(const std::byte* device, void* host, size_t bytes) const override {
    std::memcpy(host, device, bytes);
  }
  void synchronize() const override {}

  bool supports(const Primitive& primitive, std::span<const Layout> /*inputs*/) const override {
    const auto* elementwise = std::get_if<prim::Elementwise>(&primitive);
    if (elementwise == nullptr)
      return std::holds_alternative<prim::Reduce>(primitive) ||
             std::holds_alternative<prim::MatMul>(primitive);
    return std::ranges::count(
               std::array{Op::Cast, Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Neg, Op::Exp},
               elementwise->op) > 0;
  }

  std::unique_ptr<Kernel> prepare(const KernelRequest& request) const override {
    return std::make_unique<PlainKernel>(request, runs);
  }

  mutable int runs = 0;
};

PlainBackend plain_backend;

/// Returns the weights after a few steps.
Tensor train(Device device, bool is_compiled) {
  manual_seed(1);
  const Tensor w = randn({4, 3}, device).requires_grad_();
  const Tensor target = rand({5, 3}, device);
  const auto step = [&](const Tensor& x) {
    square(softmax(matmul(x, w)) - target).mean().backward();
    w.detach().sub_(w.grad() * 0.5);
    w.set_grad({});
  };
  const auto compiled = compile(step);
  for (int i = 0; i < 4; ++i)
    is_compiled ? compiled(randn({5, 4}, device)) : step(randn({5, 4}, device));
  EXPECT_EQ(w.device(), device);
  return w.to(Device());
}

TEST(OwnBackend, TrainsEagerlyAndCompiledWithCompositesDecomposed) {
  const Tensor expected = train(Device(), false);
  for (const bool is_compiled : {false, true}) {
    plain_backend.runs = 0;
    EXPECT_TRUE(matches(train(Device(plain_backend), is_compiled), expected, {.atol = 1e-6}));
    EXPECT_GT(plain_backend.runs, 40);
  }
}

TEST(OwnBackend, WhatItLacksAndMixedDevicesAreClearErrors) {
  const Tensor x = ones({2}, Device(plain_backend));
  EXPECT_TRUE(throws<TypeError>([&] { tanh(x); }, "tanh: the plain backend has no kernel"));
  EXPECT_TRUE(throws<ValueError>([&] { x + ones({2}); }, "plain and cpu"));
}

TEST(OwnBackend, GradientsCrossDevices) {
  const Tensor x = ones({2}).requires_grad_();
  (x.to(Device(plain_backend)) * 3).sum().backward();
  EXPECT_TRUE(has_values(x.grad(), {3, 3}));
  EXPECT_EQ(x.grad().device(), Device());
}

}  // namespace
}  // namespace tensel::test
