#pragma once

#include <stdexcept>

#include "tensel/export.h"

namespace tensel {

/// The base of everything Tensel throws. Messages read "operation: rule, actual values".
class TENSEL_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes that do not fit the operation or each other, or a size that overflows.
class TENSEL_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// An axis or an index out of range.
class TENSEL_API IndexError : public Error {
 public:
  using Error::Error;
};

/// A dtype that the operation does not take.
class TENSEL_API TypeError : public Error {
 public:
  using Error::Error;
};

/// Any other argument with an impossible value.
class TENSEL_API ValueError : public Error {
 public:
  using Error::Error;
};

/// The allocator could not supply a tensor's memory.
class TENSEL_API MemoryError : public Error {
 public:
  using Error::Error;
};

/// A gradient that cannot be computed rightly.
class TENSEL_API GradientError : public Error {
 public:
  using Error::Error;
};

/// Something that a compiled function may not do.
class TENSEL_API TraceError : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be read or written, or whose content breaks its format.
class TENSEL_API FileError : public Error {
 public:
  using Error::Error;
};

}  // namespace tensel
