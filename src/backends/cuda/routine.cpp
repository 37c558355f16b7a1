#include "backends/cuda/routine.h"

#include <fmt/format.h>

#include "backends/cuda/faults.h"

namespace tensel::cuda {

Function& Routine::declare(bool is_aligned) const {
  return declare_function(fmt::format("#define TENSEL_ALIGNED {}\n{}", is_aligned, text), entry);
}

CUfunction Routine::bind(const Launch& launch, std::vector<uint64_t>& bound) const {
  bound = words;
  bound[0] = fault_record();
  bool is_aligned = true;
  for (const Pointer& pointer : pointers) {
    bound[pointer.word] = reinterpret_cast<uint64_t>(pointer.operand.address(launch));
    is_aligned = is_aligned && bound[pointer.word] % pointer.alignment == 0;
  }
  return loaded(is_aligned ? *aligned : declare(false));
}

}  // namespace tensel::cuda
