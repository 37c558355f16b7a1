#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/file.h"
#include "onnx/wire/model.h"

namespace tensel::onnx::wire {

/// The bytes of a protobuf message, with the elements of its tensors left in those tensors until it
/// is written.
class Document {
 public:
  /// Gives the values to write in place of one of the document's tensors.
  using Substitute = FunctionRef<Tensor(const Tensor&)>;

  void add_bytes(std::string_view fields);
  void add_message(uint32_t number, Document content);
  /// `message` is a TensorProto. Any elements in it give way to those of `data`.
  void add_tensor(uint32_t number, std::string_view message, const TensorData& data);

  /// A FileError past protobuf's limit of 2 GB.
  std::string serialize(Substitute substitute) const;
  /// Replaces the file atomically. Large tensors go to a file beside it if that is asked for, or if
  /// the limit leaves no choice.
  void save(const std::string& path, Substitute substitute, bool external_data) const;

 private:
  struct Part;
  struct Output;

  void flatten(Output& output) const;

  std::vector<Part> parts_;
};

struct Document::Part {
  /// Whole fields, which come first.
  std::string bytes;
  /// Then this field, unless it is 0: a message, or the elements of a tensor.
  uint32_t number = 0;
  Document message;
  std::optional<TensorData> elements;
};

}  // namespace tensel::onnx::wire
