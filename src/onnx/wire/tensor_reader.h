#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/file.h"
#include "onnx/wire/model.h"

namespace tensel::onnx::wire {

/// A tensor whose elements a saved file takes from memory, not from the bytes that were read.
struct StoredTensor {
  /// Its TensorProto.
  std::string_view message;
  TensorData data;
};

/// Copies tensors out of a model's bytes and external files. A declared size is compared with the
/// data before any memory is taken for it.
class TensorReader {
 public:
  /// `path` is the model's, if it has one.
  explicit TensorReader(std::optional<std::string> path) : path_(std::move(path)) {}

  TensorData read(std::string_view message);
  /// A dense constant: saving writes the sparse original, so it must not change.
  TensorData read_sparse(std::string_view message);

  /// In the order of reading.
  const std::vector<StoredTensor>& stored() const { return stored_; }

 private:
  struct Fields;

  Tensor decode(const Fields& fields, DType dtype);
  const MappedFile& external_file(const std::string& location);
  std::string_view external_bytes(const Fields& fields, size_t expected);

  std::optional<std::string> path_;
  /// By canonical path.
  std::map<std::string, MappedFile> files_;
  size_t external_file_bytes_ = 0;
  size_t external_bytes_read_ = 0;
  std::vector<StoredTensor> stored_;
  size_t sparse_bytes_ = 0;
};

}  // namespace tensel::onnx::wire
