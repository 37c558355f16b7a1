#pragma once

#include <memory>
#include <vector>

namespace tensel {

class Executable;

struct Timings {
  std::shared_ptr<const Executable> executable;
  int64_t calls = 0;
  /// For each node.
  std::vector<double> seconds;
};

/// Where this thread's Profiler collects the executable's times; null if there is no Profiler.
Timings* timings_for(const Executable& executable);

}  // namespace tensel
