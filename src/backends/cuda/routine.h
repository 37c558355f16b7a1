#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/cuda/functions.h"

namespace tensel::cuda {

/// An array that will be found in a Launch.
struct Operand {
  enum class Place : uint8_t { Input, Output, Scratch };

  Place place;
  /// Which input or output, or how many bytes into the scratch.
  size_t index;
  Layout layout;

  Operand seen_as(const Layout& other) const { return {place, index, other}; }
  std::byte* address(const Launch& launch) const {
    return place == Place::Input    ? const_cast<std::byte*>(launch.inputs[index])
           : place == Place::Output ? launch.outputs[index]
                                    : launch.scratch + index;
  }
};

using Operands = std::vector<Operand>;

struct Grid {
  int64_t blocks;
  int threads = 256;
  size_t shared_bytes = 0;
  /// The second dimension.
  int64_t splits = 1;
  /// How many blocks the compiler must leave registers for on a multiprocessor.
  int resident_blocks = 1;
};

/// One of our own kernels, with all its arguments but the addresses.
struct Routine {
  struct Pointer {
    size_t word;
    Operand operand;
    /// What vector accesses need.
    size_t alignment;
  };

  std::string entry;
  std::string text;
  Grid grid;
  std::vector<uint64_t> words;
  std::vector<Pointer> pointers;
  bool can_fault = false;
  Function* aligned = nullptr;

  /// The variant that moves whole vectors, or the one that suits any address.
  Function& declare(bool is_aligned) const;

  /// Completes the arguments in `bound`, and returns the variant that suits them.
  CUfunction bind(const Launch& launch, std::vector<uint64_t>& bound) const;
};

}  // namespace tensel::cuda
