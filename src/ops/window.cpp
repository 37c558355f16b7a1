#include "ops/window.h"

#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/movement.h"
#include "ops/observer.h"
#include "ops/promotion.h"

namespace tensel {

Dims spatial_option(std::string_view operation, std::string_view option, const Dims& values,
                    size_t rank, int64_t minimum) {
  constexpr int64_t kMaximum = int64_t{1} << 30;
  require<ValueError>(values.size() == 1 || values.size() == rank,
                      "{}: {} needs one value or {}, got {}", operation, option, rank, values);
  for (const int64_t value : values) {
    require<ValueError>(value >= minimum && value <= kMaximum,
                        "{}: {} must be from {} to {}, got {}", operation, option, minimum,
                        kMaximum, values);
  }
  return values.size() == rank ? values : Dims::filled(rank, values[0]);
}

Tensor batched_image(std::string_view operation, const Tensor& x, size_t rank) {
  require_floating(operation, x);
  const size_t given = x.shape().size();
  require<ShapeError>(given == rank + 1 || given == rank + 2,
                      "{}: the input must be [N, C] or [C] followed by {} spatial sizes, got {}",
                      operation, rank, x.shape());
  const Tensor image = given == rank + 1 ? x.unsqueeze(0) : x;
  require<ShapeError>(!image.shape().slice(1, rank + 2).contains(0),
                      "{}: only the batch may be empty, got shape {}", operation, x.shape());
  return image.to(compute_dtype(x.dtype()));
}

Tensor like_input(const Tensor& result, const Tensor& x) {
  const Tensor narrow = is_floating_point(result.dtype()) ? result.to(x.dtype()) : result;
  return result.dim() == x.dim() ? narrow : narrow.squeeze(0);
}

Shape spatial_shape(const Tensor& image) { return image.shape().slice(2, image.shape().size()); }

std::vector<Tensor> pool_maxima(const Tensor& image, const prim::Window& window) {
  // A few channels in long rows are pooled as images of their own, which needs no transposing. An
  // export would fix the shapes.
  const bool by_planes = image.size(1) < 8 && image.is_contiguous() && window.output.back() >= 16 &&
                         current_observer() == nullptr;
  const Tensor source = by_planes ? image.flatten(0, 1).unsqueeze(1) : image;
  const Tensor dense = dense_in_order(source, channels_last_order(image.dim()));
  std::vector<Tensor> results = call_many(prim::MaxPool{window}, std::span(&dense, 1), 2);
  if (!by_planes) return results;
  Shape shape = image.shape().slice(0, 2);
  shape.append(window.output);
  for (Tensor& result : results) result = result.reshape(shape);
  return results;
}

void fit_output(std::string_view operation, prim::Window& window, const Dims& after,
                bool ceil_mode) {
  window.output = window.input;
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    const int64_t stride = window.stride[axis];
    const int64_t end = window.before[axis] + window.input[axis];
    const int64_t room = end + after[axis] - reach(window, axis) + (ceil_mode ? stride - 1 : 0);
    require<ShapeError>(room >= 0,
                        "{}: the kernel must fit the padded input, got kernel {} with dilation {} "
                        "for size {} with padding {}",
                        operation, window.kernel, window.dilation, window.input, window.before);
    const int64_t last = room / stride;
    window.output[axis] = ceil_mode && last * stride >= end ? last : last + 1;
  }
}

}  // namespace tensel
