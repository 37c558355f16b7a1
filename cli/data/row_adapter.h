#pragma once

#include <string>

#include "tensel/function_ref.h"
#include "tensel/onnx/model.h"

namespace tensel::cli {

/// Fits rows of data to the one input of a model, whatever dtype and batch size its file fixes.
class RowAdapter {
 public:
  /// Fails unless the model takes rows like those of `data`. `path` is the model's.
  RowAdapter(const onnx::Model& model, const std::string& path, const Tensor& data);

  /// The results of `call`, as float32 with a row for each of `rows`.
  Tensor apply(FunctionRef<Tensor(const Tensor&)> call, const Tensor& rows) const;

 private:
  DType dtype_;
  Shape row_shape_;
  std::optional<int64_t> batch_size_;
};

/// Such as "float32 [rows, 4]".
std::string type_text(const onnx::ValueInfo& value);

}  // namespace tensel::cli
