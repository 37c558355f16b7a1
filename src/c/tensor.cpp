#include "c/handles.h"
#include "onnx/wire/model.h"
#include "ops/tensor_impl.h"
#include "tensel/ops/creation.h"

namespace tensel::c {
namespace {

DType dtype_from(std::string_view function, tensel_dtype code) {
  const std::optional<DType> dtype = onnx::wire::to_dtype(code);
  require<TypeError>(dtype.has_value(), "{}: {} is not the number of a dtype", function, code);
  return *dtype;
}

Shape shape_from(std::string_view function, const int64_t* shape, size_t rank) {
  return rank == 0 ? Shape() : Shape(std::span(TENSEL_GIVEN(shape), rank));
}

}  // namespace

tensel_dtype code_of(DType dtype) { return onnx::wire::to_data_type(dtype); }

void append_tensors(std::string_view function, tensel_tensor* const* handles, size_t count,
                    std::vector<Tensor>& tensors) {
  require<ValueError>(handles != nullptr || count == 0, "{}: the array of {} tensors is null",
                      function, count);
  for (const tensel_tensor* handle : std::span(handles, count))
    tensors.push_back(handle != nullptr ? handle->value : Tensor());
}

extern "C" {

TENSEL_API tensel_status tensel_tensor_create(const void* data, tensel_dtype dtype,
                                              const int64_t* shape, size_t rank,
                                              tensel_tensor** out) {
  return guarded([&, function = __func__] {
    TENSEL_GIVEN(out);
    const DType type = dtype_from(function, dtype);
    const Shape sizes = shape_from(function, shape, rank);
    const auto count = static_cast<size_t>(checked_numel(function, sizes));
    *out = new tensel_tensor{data != nullptr ? copy_from_host(data, count, type, sizes)
                                             : zeros(sizes, type)};
  });
}

TENSEL_API tensel_status tensel_tensor_wrap(void* data, tensel_dtype dtype, const int64_t* shape,
                                            size_t rank, tensel_tensor** out) {
  return guarded([&, function = __func__] {
    TENSEL_GIVEN(out);
    *out = new tensel_tensor{
        from_blob(data, shape_from(function, shape, rank), dtype_from(function, dtype))};
  });
}

TENSEL_API void tensel_tensor_free(tensel_tensor* tensor) { delete tensor; }

TENSEL_API tensel_dtype tensel_tensor_dtype(const tensel_tensor* tensor) {
  return tensor != nullptr ? code_of(tensor->value.dtype()) : TENSEL_UNDECLARED;
}

TENSEL_API size_t tensel_tensor_rank(const tensel_tensor* tensor) {
  return tensor != nullptr ? tensor->value.shape().size() : 0;
}

TENSEL_API const int64_t* tensel_tensor_shape(const tensel_tensor* tensor) {
  return tensor != nullptr ? tensor->value.shape().begin() : nullptr;
}

TENSEL_API size_t tensel_tensor_bytes(const tensel_tensor* tensor) {
  if (tensor == nullptr) return 0;
  return static_cast<size_t>(tensor->value.numel()) * element_size(tensor->value.dtype());
}

TENSEL_API void* tensel_tensor_data(tensel_tensor* tensor) {
  // No plan packs or saves one of these tensors, so none needs to know of the writes.
  return tensor != nullptr ? tensor->value.impl()->data() : nullptr;
}

}  // extern "C"

}  // namespace tensel::c
