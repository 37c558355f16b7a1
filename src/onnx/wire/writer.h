#pragma once

#include <string>

#include "onnx/wire/document.h"
#include "onnx/wire/model.h"

namespace tensel::onnx::wire {

/// The bytes of a ModelProto, without functions. A FileError if they would pass 2 GB.
std::string serialize(const Model& model);

/// Replaces the file atomically. The initializers of a model of over 2 GB go to a file beside it.
/// A FileError gives the reason alone; see `naming_file`.
void save(const Model& model, const std::string& path);

using Metadata = decltype(Model::metadata);

/// A ValueError if a key of `added` is in `present`, or is given twice.
void require_new_keys(std::string_view operation, const Metadata& present, const Metadata& added);

/// Appends the entries to the document of a ModelProto.
void add_metadata(Document& model, const Metadata& entries);

}  // namespace tensel::onnx::wire
