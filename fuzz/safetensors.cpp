#include "tensel/formats/safetensors.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tensel;
  fuzz::allowing<FileError>([&] {
    for (const auto& [name, tensor] : safetensors::load(fuzz::as_file({data, size})))
      fuzz::read_all(tensor);
  });
  return 0;
}

/// Mostly changes the header alone and then corrects its size, which chance would rarely do.
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  uint64_t header_size = 0;
  constexpr size_t kPrefix = sizeof header_size;
  if (size > kPrefix) std::memcpy(&header_size, data, kPrefix);
  if (seed % 4 == 0 || size > max_size || header_size == 0 || header_size > size - kPrefix)
    return LLVMFuzzerMutate(data, size, max_size);
  uint8_t* const header = data + kPrefix;
  const std::vector<uint8_t> rest(header + header_size, data + size);
  header_size = LLVMFuzzerMutate(header, header_size, max_size - kPrefix - rest.size());
  std::memcpy(data, &header_size, kPrefix);
  return std::ranges::copy(rest, header + header_size).out - data;
}
