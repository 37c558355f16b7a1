#pragma once

#include <string>

#include "tensel/tensor.h"

namespace tensel::cli {

/// Whether the content is that of a .npy or an IDX file. A pipe is left unread, and is not.
bool is_array_file(const std::string& path);

Tensor load_array(const std::string& path);

/// An array with at least one row along its first dimension, and nothing that float32 cannot hold.
Tensor load_rows(const std::string& path, bool allows_nan);

}  // namespace tensel::cli
