#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "onnx/wire/document.h"
#include "onnx/wire/model.h"

namespace tensel::onnx::wire {

/// How deeply graphs, function calls and types may nest.
inline constexpr int kMaxDepth = 32;
/// The most nodes in a file, and the most once its functions are expanded.
inline constexpr size_t kMaxNodes = 1'000'000;
/// The most attributes, initializers, declared values, functions and other entries in a file. Each
/// may take a hundred times more memory than it takes bytes there.
inline constexpr size_t kMaxEntries = 4'000'000;

/// For the initializers that PyTorch's exporter marks: "PARAMETER", "BUFFER" or another kind.
using Marks = std::map<std::string, std::string>;

struct File {
  Model model;
  /// Shares its tensors with `model`.
  Document document;
  Marks marks;
};

/// Keeps no reference to `bytes`. External data is looked for beside `path`. A FileError gives the
/// reason alone.
File read(std::string_view bytes, const std::optional<std::string>& path);

}  // namespace tensel::onnx::wire
