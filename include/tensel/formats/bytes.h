#pragma once

#include <string>
#include <string_view>

#include "tensel/export.h"

namespace tensel {

/// Gives `path` this content in the way that Tensel saves all its files: after an error or a crash
/// it has its earlier content. Symbolic links are followed, and an earlier file's permissions are
/// kept. A failure is a FileError that names the file.
TENSEL_API void save_bytes(std::string_view bytes, const std::string& path);

}  // namespace tensel
