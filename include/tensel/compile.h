#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensel/function_ref.h"
#include "tensel/tensor.h"
#include "tensel/tracing.h"

namespace tensel {

class Executable;

struct CompileOptions {
  /// False runs the traced operations one by one, with no pass but the memory plan.
  bool optimize = true;
  /// The least recently used plan is dropped to stay within this. Plans beyond the latest 32 are
  /// dropped too once they take 64 MB together.
  size_t max_plans = 32;
};

/// The kernels that a compiled function runs for one signature, for inspection.
class TENSEL_API Plan {
 public:
  explicit Plan(std::shared_ptr<const Executable> executable)
      : executable_(std::move(executable)) {}

  size_t kernel_count() const;
  /// The one block that holds every intermediate value.
  size_t arena_bytes() const;
  /// A line for each kernel.
  std::string to_string() const;
  /// The kernels and the values between them, for Graphviz.
  std::string to_dot() const;

 private:
  std::shared_ptr<const Executable> executable_;
};
TENSEL_API std::ostream& operator<<(std::ostream& stream, const Plan& plan);

/// While it lives, times each kernel of each plan that this thread runs.
class TENSEL_API Profiler {
 public:
  struct Row {
    std::string kernel;
    int64_t calls = 0;
    /// Totals over all calls. `flops` counts matrix products and convolutions only.
    double seconds = 0;
    double flops = 0;
    double bytes = 0;
  };

  Profiler();
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// In the order of execution.
  std::vector<Row> rows() const;
  /// A table of each kernel's mean time, share and rates.
  std::string to_string() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};
TENSEL_API std::ostream& operator<<(std::ostream& stream, const Profiler& profiler);

/// The plans of one function, with the function itself left to the caller. `compile` and language
/// bindings are built on it. Calls may come from many threads at once.
class TENSEL_API PlanCache {
 public:
  /// Appends the function's results to the vector. The number it returns is handed back by every
  /// call that uses this trace; a binding can use it to remember how the results were nested.
  using Body = FunctionRef<int64_t(std::span<const Tensor>, std::vector<Tensor>&)>;

  explicit PlanCache(const CompileOptions& options = {});

  /// Does what `body(inputs, outputs)` does, calling it only when no plan fits. `outputs` must be
  /// empty. Inputs and outputs may be undefined tensors.
  int64_t call(Body body, std::span<const Tensor> inputs, std::vector<Tensor>& outputs) const;

  /// The plan that ran last. A ValueError if there is none, with the reason.
  Plan plan() const;
  /// How many times the function has been traced.
  int64_t trace_count() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

namespace detail {

template <class Result>
void append_results(const Result& result, std::vector<Tensor>& tensors) {
  if constexpr (std::is_same_v<Result, Tensor>) {
    tensors.push_back(result);
  } else if constexpr (std::is_same_v<Result, std::vector<Tensor>>) {
    tensors = result;
  } else {
    std::apply([&](const auto&... parts) { (tensors.push_back(parts), ...); }, result);
  }
}

template <class Result>
Result take_results(std::vector<Tensor>& tensors) {
  if constexpr (std::is_same_v<Result, Tensor>) {
    return std::move(tensors[0]);
  } else if constexpr (std::is_same_v<Result, std::vector<Tensor>>) {
    return std::move(tensors);
  } else if constexpr (!std::is_void_v<Result>) {
    Result result;
    size_t next = 0;
    std::apply([&](auto&... parts) { ((parts = std::move(tensors[next++])), ...); }, result);
    return result;
  }
}

/// An empty vector that reuses this thread's memory, so that a warm call allocates nothing.
struct TENSEL_API ResultBuffer {
  ResultBuffer();
  ~ResultBuffer();
  ResultBuffer(const ResultBuffer&) = delete;
  ResultBuffer& operator=(const ResultBuffer&) = delete;

  std::vector<Tensor> tensors;
};

}  // namespace detail

/// A function with its plans. See `compile`.
template <class F>
class Compiled {
 public:
  Compiled(F function, const CompileOptions& options)
      : function_(std::make_shared<F>(std::move(function))), plans_(options) {}

  template <std::convertible_to<Tensor>... Args>
    requires std::invocable<F&, const Args&...>
  auto operator()(const Args&... args) const {
    return call(std::array<Tensor, sizeof...(Args)>{args...}, [&](std::span<const Tensor> inputs) {
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return (*function_)(inputs[I]...);
      }(std::index_sequence_for<Args...>{});
    });
  }

  /// For a function that takes its tensors as one vector.
  auto operator()(const std::vector<Tensor>& args) const {
    return call(args, [&](std::span<const Tensor> inputs) {
      return (*function_)(std::vector<Tensor>(inputs.begin(), inputs.end()));
    });
  }

  Plan plan() const { return plans_.plan(); }
  int64_t trace_count() const { return plans_.trace_count(); }

 private:
  template <class Invoke>
  auto call(std::span<const Tensor> args, const Invoke& invoke) const {
    using Result = decltype(invoke(args));
    const auto body = [&](std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
      if constexpr (std::is_void_v<Result>) {
        invoke(inputs);
      } else {
        detail::append_results(invoke(inputs), outputs);
      }
      return int64_t{0};
    };
    detail::ResultBuffer results;
    plans_.call(body, args, results.tensors);
    return detail::take_results<Result>(results.tensors);
  }

  std::shared_ptr<F> function_;
  PlanCache plans_;
};

/// Returns a function that does what `function` does, as one fused plan for each signature of
/// shapes, strides and dtypes. `function` takes tensors, and returns nothing, a tensor, or a tuple,
/// array or vector of them.
///
/// Tensors that it captures are bound by reference: each call sees their current values, and
/// in-place updates and gradients are written back. Other captured values are read while tracing
/// only, unless they are a Setting.
template <class F>
Compiled<F> compile(F function, const CompileOptions& options = {}) {
  return {std::move(function), options};
}

/// Runs `body` now, with its operations fused. Unlike a compiled function it is traced on every
/// call, which takes a fraction of a microsecond for each operation, so it may capture anything.
/// Every tensor that outlives the body has its value afterwards.
TENSEL_API void fuse(FunctionRef<void()> body);

}  // namespace tensel
