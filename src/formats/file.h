#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/check.h"
#include "tensel/function_ref.h"

// These throw a FileError that gives the reason alone. `naming_file` adds the rest.

namespace tensel {

/// Returns `body()`. A FileError from it, or a ShapeError for an impossible shape in the file,
/// becomes a FileError that begins with the operation and the path.
template <class F>
auto naming_file(std::string_view operation, const std::string& path, const F& body) {
  try {
    return body();
  } catch (const FileError& error) {
    fail<FileError>("{}: '{}': {}", operation, path, error.what());
  } catch (const ShapeError& error) {
    fail<FileError>("{}: '{}': {}", operation, path, error.what());
  }
}

/// A regular file's content, mapped privately: it is writable, and writes never reach the file.
struct MappedFile {
  std::span<char> bytes;
  /// The mapping lasts as long as any copy of this.
  std::shared_ptr<const void> owner;
};

MappedFile map_file(const std::string& path);

/// Appends to the file that is being written.
using WriteBytes = FunctionRef<void(std::string_view)>;

/// Gives `path` the bytes that `fill` writes, all at once: after an error or a crash it has its
/// earlier content. Symbolic links are followed, and an earlier file's permissions are kept.
void replace_file(const std::string& path, FunctionRef<void(WriteBytes)> fill);

}  // namespace tensel
