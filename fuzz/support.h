#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "tensel/error.h"
#include "tensel/tensor.h"

// libFuzzer's interface.
extern "C" {
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed);
}

namespace tensel::fuzz {

/// The path of a file in memory that holds `bytes` until the next call.
std::string as_file(std::span<const uint8_t> bytes);

/// Reads every element, so that a view past the end of its memory shows.
void read_all(const Tensor& tensor);

/// Runs `body`, which may throw one of `Errors`. Any other exception is a finding.
template <class... Errors>
void allowing(const auto& body) {
  try {
    body();
  } catch (const Error& error) {
    if (((dynamic_cast<const Errors*>(&error) == nullptr) && ...)) throw;
  }
}

}  // namespace tensel::fuzz
