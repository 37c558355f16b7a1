// Fuses a user's own elementwise work into a matrix product.

#include <tensel/tensel.h>

#include <iostream>

namespace ts = tensel;

int main() {
  const auto x = ts::randn({256, 128});
  const auto weight = (ts::randn({128, 512}) / 11).requires_grad_();
  const auto bias = ts::randn({512}).requires_grad_();

  // Ordinary tensor code. It runs on each tile of the product while that is still in cache.
  const auto post = [&](const ts::Tensor& y) { return ts::gelu(y + bias); };
  const auto fused = ts::matmul(x, weight, post);
  const auto separate = post(ts::matmul(x, weight));

  // Gradients reach the tensors that it captures.
  const auto fused_grad = ts::grad({fused.sum()}, {bias})[0];
  const auto separate_grad = ts::grad({separate.sum()}, {bias})[0];
  const bool same = ts::allclose(fused, separate, 1e-5, 1e-5) &&
                    ts::allclose(fused_grad, separate_grad, 1e-4, 1e-4);
  std::cout << "fused and separate " << (same ? "agree" : "differ") << '\n';

  // A compiled function finds the same fusion by itself.
  const ts::NoGrad no_grad;
  const auto layer =
      ts::compile([&](const ts::Tensor& input) { return post(ts::matmul(input, weight)); });
  layer(x);
  std::cout << layer.plan() << '\n';
  return same ? 0 : 1;
}
