#include "composed/common.h"

#include <utility>

namespace tensel::composed {
namespace {

Tensors widened(const Tensors& tensors) {
  Tensors result;
  result.reserve(tensors.size());
  for (const Tensor& tensor : tensors) result.push_back(composed::widened(tensor));
  return result;
}

}  // namespace

void require_rank(std::string_view operation, std::string_view name, const Tensor& x,
                  int64_t rank) {
  require<ShapeError>(x.dim() == rank, "{}: {} must have rank {}, got shape {}", operation, name,
                      rank, x.shape());
}

void require_shape(std::string_view operation, std::string_view name, const Tensor& x,
                   const Shape& shape) {
  require<ShapeError>(x.shape() == shape, "{}: {} must have shape {}, got {}", operation, name,
                      shape, x.shape());
}

void require_broadcasts(std::string_view operation, std::string_view name, const Tensor& x,
                        const Shape& shape) {
  require<ShapeError>(broadcast_shapes(operation, x.shape(), shape) == shape,
                      "{}: {} must broadcast to {}, got {}", operation, name, shape, x.shape());
}

int64_t size_along(std::string_view operation, const Tensor& x, int64_t dim) {
  dim = normalize_dim(operation, dim, x.dim());
  return x.dim() == 0 ? 1 : x.shape()[dim];
}

Shape padded_to_rank(const Shape& shape, size_t rank) {
  Shape result = Shape::filled(rank > shape.size() ? rank - shape.size() : 0, 1);
  result.append(shape);
  return result;
}

Tensor along(const Tensor& vector, int64_t dim, int64_t rank) {
  Shape shape = Shape::filled(rank - dim, 1);
  shape[0] = vector.numel();
  return vector.reshape(shape);
}

Tensor fused_over(const Tensor& subject, FunctionRef<Tensor()> body) {
  constexpr int64_t kWorthFusing = int64_t{1} << 14;
  if (subject.numel() < kWorthFusing) return body();
  Tensor result;
  fuse([&] { result = body(); });
  return result;
}

Tensor pointwise(const char* operation, const Tensors& operands,
                 FunctionRef<Tensor(const Tensors&)> value, PointwiseGradient gradient) {
  const Tensor& first = operands[0];
  const auto forward = [&] {
    const auto evaluate = [&] { return value(widened(operands)).to(first.dtype()); };
    return ForwardResult{{fused_over(first, evaluate)}, operands};
  };
  auto backward = [gradient = std::move(gradient)](const BackwardContext& context) {
    const Tensor& upstream = context.grad_outputs[0];
    Tensors gradients(context.saved.size());
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!context.needs_input_grad[i]) continue;
      const Tensor& operand = context.saved[i];
      gradients[i] = fused_over(upstream, [&] {
        const Tensor whole = gradient(composed::widened(upstream), widened(context.saved), i);
        return sum_to_size(whole, operand.shape()).to(operand.dtype());
      });
    }
    return gradients;
  };
  return announced(custom_op(operation, operands, forward, std::move(backward))[0], operation,
                   operands);
}

}  // namespace tensel::composed
