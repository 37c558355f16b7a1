#include <tensel/cancel.h>

#include <new>

#include "bindings.h"

namespace tensel::python {
namespace {

const char* python_class_of(const Error& error) {
  if (dynamic_cast<const ShapeError*>(&error) != nullptr) return "ShapeError";
  if (dynamic_cast<const IndexError*>(&error) != nullptr) return "IndexError";
  if (dynamic_cast<const TypeError*>(&error) != nullptr) return "TypeError";
  if (dynamic_cast<const ValueError*>(&error) != nullptr) return "ValueError";
  if (dynamic_cast<const MemoryError*>(&error) != nullptr) return "MemoryError";
  if (dynamic_cast<const GradientError*>(&error) != nullptr) return "GradientError";
  if (dynamic_cast<const TraceError*>(&error) != nullptr) return "TraceError";
  if (dynamic_cast<const FileError*>(&error) != nullptr) return "FileError";
  if (dynamic_cast<const CancelledError*>(&error) != nullptr) return "CancelledError";
  return "Error";
}

void raise(const Error& error) {
  const nb::object type = nb::module_::import_("tensel.errors").attr(python_class_of(error));
  PyErr_SetObject(type.ptr(), to_python(std::string(error.what())).ptr());
}

}  // namespace

void raise_current_exception() {
  try {
    try {
      throw;
    } catch (const Error& error) {
      raise(error);
    }
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void bind_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
      raise_current_exception();
    }
  });
}

}  // namespace tensel::python
