#pragma once

#include <cstdint>

#include "tensel/function_ref.h"

namespace tensel {

/// Calls `body(task, thread)` for each task in [0, tasks), on at most `threads` threads of which
/// the caller is number 0. Each thread starts on its own consecutive share of the tasks, the same
/// on every call, so its data stays in its cache; then it takes what slower threads have left.
/// All use the caller's floating-point mode. While the pool serves another caller, this one runs
/// all its tasks itself. Rethrows the first exception of a task.
void parallel_for(int64_t tasks, int threads, FunctionRef<void(int64_t, int)> body);

}  // namespace tensel
