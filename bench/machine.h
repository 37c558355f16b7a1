#pragma once

#include <cstdint>

namespace bench {

/// The float32 GFLOP/s of `threads` threads that all multiply and add at once.
double peak_gflops(int threads);

/// The GB/s, read plus written, of `threads` threads that copy more than any cache holds.
double copy_bandwidth(int threads);

/// The time to read the same bytes once more, from whichever cache they fit in.
double reading_seconds(int threads, int64_t bytes);

}  // namespace bench
