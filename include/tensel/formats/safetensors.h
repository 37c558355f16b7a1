#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tensel/state_dict.h"

namespace tensel::safetensors {

/// Pairs of a key and a value.
using Metadata = std::vector<std::pair<std::string, std::string>>;

struct Contents {
  StateDict tensors;
  Metadata metadata;
};

/// Maps the file into memory, so bytes are read when they are used. The tensors are writable, and
/// writes never reach the file. While they live, the file may be replaced (as `save` does) or
/// deleted, but not rewritten in place. A file that breaks the format is a FileError.
TENSEL_API Contents load_with_metadata(const std::string& path);
TENSEL_API StateDict load(const std::string& path);

/// Replaces the file atomically. Tensors may have any strides and may share memory.
TENSEL_API void save(const StateDict& tensors, const std::string& path,
                     const Metadata& metadata = {});

}  // namespace tensel::safetensors
