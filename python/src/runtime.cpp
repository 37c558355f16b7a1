#include <tensel/allocator.h>
#include <tensel/cancel.h>
#include <tensel/runtime.h>
#include <tensel/tracing.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <thread>

#include "bindings.h"

namespace tensel::python {
namespace {

void* release_gil() { return PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr; }

void take_gil_back(void* state) {
  if (state == nullptr) return;
  // At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack,
  // which would abort the process at the first destructor. Later versions park it, as this does.
  struct ParkIfUnwound {
    bool returned = false;
    ~ParkIfUnwound() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  PyEval_RestoreThread(static_cast<PyThreadState*>(state));
  guard.returned = true;
}

/// Never released, since a call may come while Python shuts down.
nb::handle check_scopes;

/// Lets other threads, signal handlers and the functions of each CancelScope have their turn.
void check_interrupts() {
  PyThreadState* const state = PyGILState_GetThisThreadState();
  if (state == nullptr) return;
  const ReleasedGil released;
  take_gil_back(state);
  const struct ReleaseAgain {
    ~ReleaseAgain() { PyEval_SaveThread(); }
  } release_again;
  // What a handler does, such as saving a checkpoint, is no part of a plan that is being traced.
  const Untraced untraced;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  check_scopes();
}

}  // namespace

ReleasedGil::ReleasedGil() : state_(release_gil()) {}
ReleasedGil::~ReleasedGil() { take_gil_back(state_); }

void bind_runtime() {
  set_long_work_hooks({release_gil, take_gil_back});
  define(kInternal, {{"version() -> str", [] { return std::string(version()); }},
                     {"enable_interrupts(check) -> None", [](nb::handle check) {
                        check_scopes = check.inc_ref();
                        set_interrupt_hook(check_interrupts);
                      }}});
  define(kFunction,
         {
             {"get_num_threads() -> _int", get_num_threads,
              "How many threads an operation may use. Results do not depend on it."},
             {"set_num_threads(count) -> None",
              [](int64_t count) {
                set_num_threads(static_cast<int>(std::clamp<int64_t>(count, INT_MIN, INT_MAX)));
              },
              "Sets how many threads an operation may use, the caller's included."},
             {"simd_target() -> str", [] { return std::string(simd_target()); },
              "The instruction set that the kernels use, such as 'AVX2'."},
             {"measure_peak_gflops() -> _float", measure_peak_gflops,
              "The float32 arithmetic rate of one thread, measured now."},
             {"empty_cache() -> None", [] { get_allocator()->trim(); },
              "Gives the memory that the allocator holds idle back to the system."},
         });
}

}  // namespace tensel::python
