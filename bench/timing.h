#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "tensel/function_ref.h"

namespace bench {

inline double seconds_of(tensel::FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The median time of one call over about `duration` seconds, sampled as in worker.py.
inline double median_seconds(tensel::FunctionRef<void()> work, double duration) {
  constexpr double kShortestSample = 1e-3;
  std::vector<double> samples;
  int64_t calls = 1;
  while (samples.empty() || duration > 0) {
    const double seconds = seconds_of([&] {
      for (int64_t i = 0; i < calls; ++i) work();
    });
    duration -= seconds;
    if (seconds < kShortestSample) {
      calls *= 2;
    } else {
      samples.push_back(seconds / static_cast<double>(calls));
    }
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

}  // namespace bench
