#pragma once

#include <string_view>

#include "tensel/export.h"

namespace tensel {

TENSEL_API std::string_view version();

/// How many threads an operation may use, the caller's included. Results do not depend on it.
/// The default is TENSEL_NUM_THREADS, or else the number of CPUs that the process's affinity mask
/// and cgroup quota allow.
TENSEL_API int get_num_threads();
TENSEL_API void set_num_threads(int count);

/// The instruction set that the CPU kernels use, such as "AVX2".
TENSEL_API std::string_view simd_target();

/// The arithmetic rate of one thread in float32 multiply-adds that touch no memory, in GFLOP/s.
/// It is measured over a few milliseconds on each call.
TENSEL_API double measure_peak_gflops();

/// Called on the calling thread around each kernel or plan that is expected to take more than
/// some tens of microseconds, so that a language binding can release its interpreter's lock.
/// `leave` receives what `enter` returned. Tensel holds no lock of its own across either.
struct LongWorkHooks {
  void* (*enter)() = nullptr;
  void (*leave)(void*) = nullptr;
};
TENSEL_API void set_long_work_hooks(LongWorkHooks hooks);

}  // namespace tensel
