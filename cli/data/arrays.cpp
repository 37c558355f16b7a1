#include "cli/data/arrays.h"

#include <zlib.h>

#include <filesystem>
#include <memory>

#include "cli/common/failure.h"
#include "tensel/formats/arrays.h"
#include "tensel/ops.h"

namespace tensel::cli {
namespace {

enum class ArrayFormat { None, Npy, Idx };

ArrayFormat format_of(const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return ArrayFormat::None;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::string magic(6, ' ');
  if (file) gzread(file.get(), magic.data(), magic.size());
  if (magic == "\x93NUMPY") return ArrayFormat::Npy;
  return magic[0] == 0 && magic[1] == 0 && magic[2] > 0 ? ArrayFormat::Idx : ArrayFormat::None;
}

}  // namespace

bool is_array_file(const std::string& path) { return format_of(path) != ArrayFormat::None; }

Tensor load_array(const std::string& path) {
  return format_of(path) == ArrayFormat::Idx ? idx::load(path) : npy::load(path);
}

Tensor load_rows(const std::string& path, bool allows_nan) {
  const Tensor array = load_array(path);
  if (array.dim() == 0 || array.numel() == 0)
    fail("{} must have rows along its first dimension, got shape {}", path,
         to_string(array.shape()));
  if (!is_floating_point(array.dtype())) return array;
  int64_t first_row = 0;
  for (const Tensor& part : split(array, 1 + (1 << 20) * array.size(0) / array.numel())) {
    const Tensor values = part.to(float32).reshape({part.size(0), -1});
    const Tensor is_bad = any(allows_nan ? isinf(values) : ~isfinite(values), 1);
    if (any(is_bad).item<bool>()) {
      fail("{}: the row at index {} has a value that is {}infinite or too large for float32", path,
           first_row + nonzero(is_bad).get<int64_t>({0, 0}), allows_nan ? "" : "NaN, ");
    }
    first_row += part.size(0);
  }
  return array;
}

}  // namespace tensel::cli
