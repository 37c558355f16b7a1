#include "composed/rotary.h"

#include "composed/common.h"

namespace tensel {

using namespace composed;

Tensor composed::rotate_pairs(const Tensor& x, const Tensor& cosine, const Tensor& sine,
                              bool interleaved) {
  const int64_t pairs = x.size(-1) / 2;
  const int64_t pair_dim = interleaved ? -1 : -2;
  const Shape split = interleaved ? Shape{pairs, 2} : Shape{2, pairs};
  const Tensors parts = unbind(unflatten(x, -1, split), pair_dim);
  const Tensor rotated = fused_over(x, [&] {
    const Tensor first = widened(parts[0]);
    const Tensor second = widened(parts[1]);
    return stack({(first * cosine - second * sine).to(x.dtype()),
                  (first * sine + second * cosine).to(x.dtype())},
                 pair_dim);
  });
  return rotated.reshape(x.shape());
}

Tensor rotary_embedding(const Tensor& x, const Tensor& positions, const RotaryOptions& options) {
  require_floating("rotary_embedding", x);
  require<ShapeError>(x.dim() >= 1 && x.size(-1) % 2 == 0,
                      "rotary_embedding: the last dimension must have an even size, got shape {}",
                      x.shape());
  require<ValueError>(options.base > 0, "rotary_embedding: base must be positive, got {}",
                      options.base);
  require_broadcasts("rotary_embedding", "the positions", positions,
                     x.shape().slice(0, x.dim() - 1));
  const int64_t pairs = x.size(-1) / 2;
  // In float32, the angles of position 100,000 would be off by up to 0.004 radians.
  const Tensor rates = pow(options.base, arange(pairs, {float64, x.device()}) / -pairs);
  const Tensor angles = positions.to(float64).unsqueeze(-1) * rates;
  const Tensor cosine = cos(angles).to(working_dtype(x.dtype()));
  const Tensor sine = sin(angles).to(working_dtype(x.dtype()));

  return rotate_pairs(x, cosine, sine, options.interleaved);
}

}  // namespace tensel
