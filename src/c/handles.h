#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "core/check.h"
#include "tensel/c.h"
#include "tensel/cancel.h"
#include "tensel/onnx/model.h"

// What the files of the C API share. Its functions are defined inside the namespace, where GCC does
// not carry over the visibility of their declarations, so each repeats TENSEL_API.

namespace tensel::c {

/// Keeps the exception that is being handled for `tensel_last_error`, and returns its status.
tensel_status note_failure();

/// Every function that returns a status runs inside this.
tensel_status guarded(const auto& body) noexcept {
  try {
    body();
    return TENSEL_OK;
  } catch (...) {
    return note_failure();
  }
}

/// `pointer`, or a ValueError if it is null.
template <class T>
T* given(std::string_view function, std::string_view parameter, T* pointer) {
  require<ValueError>(pointer != nullptr, "{}: {} is null", function, parameter);
  return pointer;
}
#define TENSEL_GIVEN(pointer) ::tensel::c::given(function, #pointer, pointer)

tensel_dtype code_of(DType dtype);

/// Appends the tensors behind the handles; an undefined one for a null handle.
void append_tensors(std::string_view function, tensel_tensor* const* handles, size_t count,
                    std::vector<Tensor>& tensors);

/// What a model's handle shares with its trainers.
struct SharedModel {
  explicit SharedModel(const onnx::Model& loaded) : module(loaded) {}

  /// For the length of a run or a training step.
  CancelScope cancel_scope() const {
    require<CancelledError>(!is_cancelled, "the model's calls are cancelled");
    return CancelScope([this] { return is_cancelled.load(); });
  }

  onnx::Model module;
  std::atomic<bool> is_cancelled = false;
};

const std::shared_ptr<SharedModel>& shared_model(const tensel_model& model);

}  // namespace tensel::c

/// Contiguous and writable.
struct tensel_tensor {
  tensel::Tensor value;
};
