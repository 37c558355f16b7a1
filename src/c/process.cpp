// Errors, and the settings of the process.

#include <exception>
#include <new>

#include "c/handles.h"
#include "tensel/ops/random.h"
#include "tensel/runtime.h"

namespace tensel::c {
namespace {

/// Holding the exception keeps its message alive, with no copy that could fail in turn.
struct Failure {
  std::exception_ptr exception;
  const char* message = "";
};

Failure& last_failure() {
  thread_local Failure failure;
  return failure;
}

template <class Class>
bool is(const std::exception& error) {
  return dynamic_cast<const Class*>(&error) != nullptr;
}

tensel_status status_of(const std::exception& error) {
  if (is<ShapeError>(error)) return TENSEL_SHAPE_ERROR;
  if (is<IndexError>(error)) return TENSEL_INDEX_ERROR;
  if (is<TypeError>(error)) return TENSEL_TYPE_ERROR;
  if (is<ValueError>(error)) return TENSEL_VALUE_ERROR;
  if (is<MemoryError>(error) || is<std::bad_alloc>(error)) return TENSEL_MEMORY_ERROR;
  if (is<GradientError>(error)) return TENSEL_GRADIENT_ERROR;
  if (is<FileError>(error)) return TENSEL_FILE_ERROR;
  if (is<CancelledError>(error)) return TENSEL_CANCELLED;
  return TENSEL_ERROR;
}

}  // namespace

tensel_status note_failure() {
  try {
    throw;
  } catch (const std::exception& error) {
    last_failure() = {std::current_exception(), error.what()};
    return status_of(error);
  } catch (...) {
    last_failure() = {nullptr, "an exception of an unknown type"};
    return TENSEL_ERROR;
  }
}

extern "C" {

TENSEL_API const char* tensel_version() { return TENSEL_VERSION; }

TENSEL_API const char* tensel_last_error() { return last_failure().message; }

TENSEL_API tensel_status tensel_get_num_threads(int32_t* out) {
  return guarded([&, function = __func__] { *TENSEL_GIVEN(out) = get_num_threads(); });
}

TENSEL_API tensel_status tensel_set_num_threads(int32_t count) {
  return guarded([&] { set_num_threads(count); });
}

TENSEL_API tensel_status tensel_manual_seed(uint64_t seed) {
  return guarded([&] { manual_seed(seed); });
}

}  // extern "C"

}  // namespace tensel::c
