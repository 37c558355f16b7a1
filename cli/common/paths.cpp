#include "cli/common/paths.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "cli/common/failure.h"

namespace tensel::cli {

void require_output(const std::string& path, std::initializer_list<std::string> keep) {
  namespace fs = std::filesystem;
  if (path.empty()) fail<kBadUsage>("the name of an output file must not be empty");
  const fs::path file = fs::weakly_canonical(fs::absolute(path));
  for (const std::string& other : keep) {
    // A pipe's name leads nowhere, and is no file to keep.
    std::error_code unresolved;
    if (!other.empty() && fs::weakly_canonical(fs::absolute(other), unresolved) == file)
      fail<kBadUsage>("writing {} would replace {}; name another output file", path, other);
  }
  const bool exists = fs::exists(file);
  if (exists && !fs::is_regular_file(file)) fail("cannot write {}: it is not a file", path);
  if (access(file.parent_path().c_str(), W_OK) != 0 || (exists && access(file.c_str(), W_OK) != 0))
    fail("cannot write {}: {}", path, std::strerror(errno));
}

}  // namespace tensel::cli
