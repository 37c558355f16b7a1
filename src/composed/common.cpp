#include "composed/common.h"

#include "ops/tape.h"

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

Tensor Pointwise::operator()(const Tensors& operands, const Constants& constants) const {
  const auto forward = [&] {
    return planned([](auto function, const Tensors& in,
                      const Constants& c) { return function(widened(in), c).to(in[0].dtype()); },
                   value, operands, constants);
  };
  if (!needs_record(operands)) return announced(forward(), operation, operands);
  auto backward = [gradient = gradient, constants](const BackwardContext& context) {
    Tensors gradients(context.saved.size());
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!context.needs_input_grad[i]) continue;
      gradients[i] = planned(
          [](auto function, const Tensor& upstream, const Tensors& in, size_t which,
             const Constants& c) {
            const Tensor whole = function(composed::widened(upstream), widened(in), which, c);
            return sum_to_size(whole, in[which].shape()).to(in[which].dtype());
          },
          gradient, context.grad_outputs[0], context.saved, i, constants);
    }
    return gradients;
  };
  const Tensors outputs = custom_op(
      operation, operands, [&] { return ForwardResult{{forward()}, operands}; }, backward);
  return announced(outputs[0], operation, operands);
}

}  // namespace tensel::composed
