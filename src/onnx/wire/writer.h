#pragma once

#include <string>

#include "onnx/wire/model.h"

namespace tensel::onnx::wire {

/// The bytes of a ModelProto, without functions. A FileError if they would pass 2 GB.
std::string serialize(const Model& model);

/// Replaces the file atomically. The initializers of a model of over 2 GB go to a file beside it.
/// A FileError gives the reason alone; see `naming_file`.
void save(const Model& model, const std::string& path);

}  // namespace tensel::onnx::wire
