// Binds tables of C++ functions under PyTorch's calling conventions.
//
// One row gives the function, the method and the in-place method, with their docstrings, stubs and
// errors. nanobind's `def` would compile a dispatcher for each of these, and has no arguments that
// are either one sequence or its items.
#pragma once

#include <array>
#include <span>
#include <type_traits>
#include <utility>

#include "convert.h"

namespace tensel::python {

/// A function pointer or a lambda with no captures, whose parameters each have a kConversion.
class Target {
 public:
  template <class Result, class... Parameters>
  Target(Result (*function)(Parameters...))
      : function_(reinterpret_cast<Erased>(function)), adapter_(&kAdapter<Result, Parameters...>) {}
  template <class Lambda>
    requires std::is_class_v<Lambda> && std::is_empty_v<Lambda>
  Target(Lambda lambda) : Target(+lambda) {}

  std::span<const ArgumentType* const> types() const { return adapter_->types; }
  /// The arguments must have been accepted by `types()`.
  nb::object operator()(PyObject* const* arguments) const {
    return adapter_->invoke(function_, arguments);
  }

 private:
  using Erased = void (*)();
  struct Adapter {
    nb::object (*invoke)(Erased, PyObject* const*);
    std::span<const ArgumentType* const> types;
  };

  template <class Result, class... Parameters>
  static nb::object invoke(Erased erased, [[maybe_unused]] PyObject* const* arguments) {
    const auto function = reinterpret_cast<Result (*)(Parameters...)>(erased);
    return [&]<size_t... I>(std::index_sequence<I...>) -> nb::object {
      if constexpr (std::is_void_v<Result>) {
        function(kConversion<std::remove_cvref_t<Parameters>>.convert(arguments[I])...);
        return nb::none();
      } else {
        return to_python(
            function(kConversion<std::remove_cvref_t<Parameters>>.convert(arguments[I])...));
      }
    }(std::index_sequence_for<Parameters...>{});
  }

  template <class... Parameters>
  static constexpr std::array<const ArgumentType*, sizeof...(Parameters)> kTypes{
      &kConversion<std::remove_cvref_t<Parameters>>.type...};
  template <class Result, class... Parameters>
  static constexpr Adapter kAdapter{invoke<Result, Parameters...>, kTypes<Parameters...>};

  Erased function_;
  const Adapter* adapter_;
};

struct Definition {
  /// The name, with any aliases after `|`, and then what Signature describes. Rows of one name are
  /// overloads, tried in order.
  const char* signature;
  Target target;
  const char* doc = "";
};

/// Where the rows of a table appear.
enum Placement : unsigned {
  /// `tensel.name`.
  kFunction = 1U << 0U,
  /// `Tensor.name`.
  kMethod = 1U << 1U,
  /// `Tensor.name_`, or for an operator `Tensor.__iname__`, which stores the result in the tensor.
  kInPlace = 1U << 2U,
  /// `tensel.nn.functional.name`.
  kFunctional = 1U << 3U,
  /// `tensel._C.name`, for the Python package's own use.
  kInternal = 1U << 4U,
  /// A method that returns NotImplemented for an operand that it does not take.
  kOperator = 1U << 5U,
};

/// Makes the submodules and the types of functions. `known.tensor_type` must be set.
void prepare_definitions(nb::module_& module);
void define(unsigned placement, std::initializer_list<Definition> table);
/// Methods of a class that nanobind binds, or functions of a submodule.
void define_in(nb::handle scope, std::initializer_list<Definition> table);

}  // namespace tensel::python
