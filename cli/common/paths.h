#pragma once

#include <initializer_list>
#include <string>

namespace tensel::cli {

/// Fails, before any work is spent, if `path` cannot be written or is one of the files to `keep`.
void require_output(const std::string& path, std::initializer_list<std::string> keep);

}  // namespace tensel::cli
