#include <tensel/compile.h>

#include <algorithm>
#include <climits>

#include "bindings.h"
#include "nesting.h"

namespace tensel::python {

TENSEL_CONVERSION(Plan, to_bound<Plan>, "Plan", is_bound<Plan>);
TENSEL_CONVERSION(Setting, to_bound<Setting>, "Setting", is_bound<Setting>);
TENSEL_CONVERSION(Profiler, to_bound<Profiler>, "Profiler", is_bound<Profiler>);

namespace {

/// Garbage that a traced body leaves in reference cycles would keep traced tensors alive, which
/// makes a plan single-use. With the collector paused, all of it is in the youngest generation.
class CollectAfterTrace {
 public:
  CollectAfterTrace() : was_enabled_(PyGC_Disable() != 0) {}
  ~CollectAfterTrace() {
    if (was_enabled_) PyGC_Enable();
  }
  CollectAfterTrace(const CollectAfterTrace&) = delete;
  CollectAfterTrace& operator=(const CollectAfterTrace&) = delete;

  void collect() const {
    if (was_enabled_) nb::module_::import_("gc").attr("collect")(0);
  }

 private:
  bool was_enabled_;
};

/// The plans for one layout of the arguments.
struct Variant {
  PlanCache plans;
  /// A plan's number is the position of its results' layout.
  std::vector<nb::object> result_layouts = {};
  uint64_t last_call = 0;
};

class CompiledFunction {
 public:
  CompiledFunction(nb::handle function, const CompileOptions& options)
      : function_(nb::borrow(function)), options_(options) {
    // Checks the options now.
    const PlanCache plans(options);
  }

  nb::object call(nb::handle positional, nb::handle keywords) {
    const bool has_keywords = keywords.is_valid() && PyDict_GET_SIZE(keywords.ptr()) > 0;
    // A list marks a call with keywords, since positional arguments come as a tuple.
    const Flattener inputs(has_keywords
                               ? checked(Py_BuildValue("[OO]", positional.ptr(), keywords.ptr()))
                               : nb::borrow(positional));
    const nb::object layout = inputs.layout();
    // Held here, because another thread or a nested call may evict the variant.
    const nb::object holder = find_variant(layout);
    Variant& variant = to_bound<Variant>(holder);
    variant.last_call = ++call_count_;
    last_variant_ = holder;

    const auto body = [&](std::span<const Tensor> traced, std::vector<Tensor>& outputs) {
      const CollectAfterTrace garbage;
      const nb::object result_layout = run(layout, traced, outputs);
      garbage.collect();
      auto& layouts = variant.result_layouts;
      const auto is_equal = [&](const nb::object& other) { return other.equal(result_layout); };
      const auto position = std::ranges::find_if(layouts, is_equal) - layouts.begin();
      if (std::cmp_equal(position, layouts.size())) layouts.push_back(result_layout);
      return static_cast<int64_t>(position);
    };
    detail::ResultBuffer outputs;
    const int64_t number = variant.plans.call(body, inputs.tensors, outputs.tensors);
    return unflatten_layout(variant.result_layouts[number], outputs.tensors);
  }

  Plan plan() const {
    if (!last_variant_.is_valid()) throw ValueError("plan: the function has not been called yet");
    return to_bound<Variant>(last_variant_).plans.plan();
  }
  int64_t trace_count() const { return trace_count_; }

  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(function_.ptr());
    Py_VISIT(variants_.ptr());
    return 0;
  }
  void clear() {
    function_ = nb::none();
    variants_.clear();
  }

 private:
  /// Results that hold ever new constants would otherwise be remembered without end.
  static constexpr size_t kMaxResultLayouts = 1024;

  nb::object find_variant(const nb::object& layout) {
    PyObject* found = PyDict_GetItemWithError(variants_.ptr(), layout.ptr());
    if (found != nullptr && to_bound<Variant>(found).result_layouts.size() < kMaxResultLayouts) {
      return nb::borrow(found);
    }
    if (PyErr_Occurred() != nullptr) {
      nb::python_error error;
      if (!error.matches(PyExc_TypeError)) throw std::move(error);
      throw TypeError(
          "compile: an argument must be a tensor, a hashable constant, or a tuple, list, dict or "
          "dataclass of them: " +
          to_str(nb::str(error.value())));
    }
    if (found == nullptr && variants_.size() >= options_.max_plans) evict_oldest();
    nb::object variant = nb::cast(Variant{PlanCache(options_)});
    variants_[layout] = variant;
    return variant;
  }

  void evict_oldest() {
    nb::object oldest;
    uint64_t oldest_call = UINT64_MAX;
    for (const auto [layout, variant] : variants_) {
      if (to_bound<Variant>(variant).last_call >= oldest_call) continue;
      oldest_call = to_bound<Variant>(variant).last_call;
      oldest = nb::borrow(layout);
    }
    nb::del(variants_[oldest]);
  }

  /// Calls the Python function, and returns the layout of its result.
  nb::object run(const nb::object& layout, std::span<const Tensor> inputs,
                 std::vector<Tensor>& outputs) {
    ++trace_count_;
    const nb::object arguments = unflatten_layout(layout, inputs);
    const nb::object result =
        checked(PyList_Check(arguments.ptr())
                    ? PyObject_Call(function_.ptr(), PyList_GET_ITEM(arguments.ptr(), 0),
                                    PyList_GET_ITEM(arguments.ptr(), 1))
                    : PyObject_Call(function_.ptr(), arguments.ptr(), nullptr));

    const Flattener after(arguments);
    if (!std::ranges::equal(after.tensors, inputs, &Tensor::is_same) ||
        !after.layout().equal(layout)) {
      throw TraceError(
          "compile: the function changed a list, dict or dataclass that it was given, which a plan "
          "cannot repeat; return the new values, or update tensors in place");
    }
    const Flattener results(result);
    if (results.opaque_constant.is_valid()) {
      throw TraceError(
          "compile: a result must be a tensor, None, a number, a string, or a tuple, list, dict or "
          "dataclass of them, got " +
          class_name(results.opaque_constant));
    }
    outputs.append_range(results.tensors);
    return results.layout();
  }

  nb::object function_;
  CompileOptions options_;
  nb::dict variants_;
  nb::object last_variant_;
  uint64_t call_count_ = 0;
  int64_t trace_count_ = 0;
};

PyObject* call_slot(PyObject* self, PyObject* positional, PyObject* keywords) {
  return guarded([&] {
    if (!nb::inst_ready(self)) throw TypeError("the compiled function was not initialised");
    return to_bound<CompiledFunction>(self).call(positional, keywords);
  });
}

int traverse_slot(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  return nb::inst_ready(self) ? to_bound<CompiledFunction>(self).traverse(visit, arg) : 0;
}

int clear_slot(PyObject* self) {
  if (nb::inst_ready(self)) to_bound<CompiledFunction>(self).clear();
  return 0;
}

void bind_compiled_function(nb::module_& module) {
  static const PyType_Slot kSlots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot)},
                                       {Py_tp_traverse, reinterpret_cast<void*>(traverse_slot)},
                                       {Py_tp_clear, reinterpret_cast<void*>(clear_slot)},
                                       {}};
  const nb::class_<Variant> variant(module, "Variant");
  nb::class_<CompiledFunction>(module, "CompiledFunction", nb::type_slots(kSlots))
      .def(
          "__init__",
          [](CompiledFunction* self, const nb::callable& function, bool optimize,
             size_t max_plans) { new (self) CompiledFunction(function, {optimize, max_plans}); },
          nb::sig("def __init__(self, function: Callable[..., Any], optimize: bool, "
                  "max_plans: int, /) -> None"))
      .def("plan", &CompiledFunction::plan, "The plan that ran last.")
      .def("trace_count", &CompiledFunction::trace_count,
           "How many times the Python function has run.");
}

void bind_inspection(nb::module_& module) {
  define_in(nb::class_<Plan>(module, "Plan",
                             "The kernels that a compiled function runs for one signature."),
            {
                {"kernel_count(self) -> _int", [](const Plan& plan) { return plan.kernel_count(); },
                 "The number of kernels."},
                {"arena_bytes(self) -> _int", [](const Plan& plan) { return plan.arena_bytes(); },
                 "The size of the one block that holds every intermediate value."},
                {"to_dot(self) -> str", [](const Plan& plan) { return plan.to_dot(); },
                 "The kernels and the values between them, for Graphviz."},
                {"__str__(self) -> str", [](const Plan& plan) { return plan.to_string(); }},
            });
  define_in(nb::class_<Profiler>(module, "Profiler").def(nb::init<>()),
            {
                {"rows(self) -> list[tuple[str, _int, _float, _float, _float]]",
                 [](const Profiler& profiler) -> nb::object {
                   nb::list rows;
                   for (const Profiler::Row& row : profiler.rows()) {
                     rows.append(nb::make_tuple(to_python(row.kernel), row.calls, row.seconds,
                                                row.flops, row.bytes));
                   }
                   return rows;
                 }},
                {"table(self) -> str", [](const Profiler& self) { return self.to_string(); }},
            });
}

void bind_tracing(nb::module_& module) {
  nb::class_<Setting> setting(
      module, "Setting",
      "A number that a compiled function may branch on. A plan that read it "
      "is used only while it has the same value.");
  setting.def(nb::init<double>(), nb::arg("value") = 0.0);
  define_in(
      setting,
      {
          {"get(self) -> _float", [](const Setting& self) { return self.get(); }, "The value."},
          {"set(self, value) -> None", [](const Setting& self, double value) { self.set(value); },
           "Changes the value. A plan that does so does it on every call."},
          {"retire_plans(self) -> None",
           [](const Setting& self) {
             const Untraced untraced;
             self.set(self.get() + 1);
           },
           "Adds 1 outside any trace, so that no plan that read it is used again."},
          {"__reduce__(self) -> tuple[Any, ...]",
           [](const Setting& self) -> nb::object {
             return nb::make_tuple(nb::type<Setting>(), nb::make_tuple(self.get()));
           }},
      });
  define(kFunction,
         {
             {"is_tracing() -> _bool", is_tracing,
              "True while this thread runs the body of a compiled function to record it."},
             {"untraced(function) -> Any",
              [](Callable function) -> nb::object {
                const Untraced untraced;
                return function();
              },
              "Calls `function` now, as no part of any plan. It is for state that is made once."},
             {"fuse(function) -> Any",
              [](Callable function) {
                nb::object result;
                fuse([&] { result = function(); });
                return result;
              },
              "Calls `function` now with its operations fused. It is traced on every call."},
         });
}

}  // namespace

void bind_compile(nb::module_& module) {
  bind_inspection(module);
  bind_compiled_function(module);
  bind_tracing(module);
}

}  // namespace tensel::python
