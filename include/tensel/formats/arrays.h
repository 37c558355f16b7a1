#pragma once

#include <string>

#include "tensel/tensor.h"

// Files of one array. Each failure is a FileError that names the file, except that a dtype which
// the format lacks is a TypeError. Saving replaces the file atomically.

/// NumPy's format, versions 1 to 3, in either byte order and in C or Fortran order. It has every
/// dtype but bfloat16.
namespace tensel::npy {

TENSEL_API Tensor load(const std::string& path);
TENSEL_API void save(const Tensor& tensor, const std::string& path);

}  // namespace tensel::npy

/// The format of MNIST and its kin. It has uint8, int8, int16, int32, float32 and float64.
namespace tensel::idx {

/// The file may be gzipped.
TENSEL_API Tensor load(const std::string& path);
/// Compresses if `path` ends in ".gz".
TENSEL_API void save(const Tensor& tensor, const std::string& path);

}  // namespace tensel::idx
