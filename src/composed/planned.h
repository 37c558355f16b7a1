#pragma once

#include <array>
#include <bit>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "tensel/function_ref.h"
#include "tensel/tensor.h"

namespace tensel::composed {

/// `body()`, fused if `subject` is so large that the passes saved outweigh the tracing.
Tensor fused_over(const Tensor& subject, FunctionRef<Tensor()> body);

/// One call of a composition: its tensors, and all else that decides which kernels it runs.
class Invocation {
 public:
  /// Composes the result from these tensors, which stand for those that were added.
  using Body = FunctionRef<Tensor(std::span<const Tensor>)>;

  explicit Invocation(const void* function);

  void add(const Tensor& input);
  void add(const Dims& list);
  void add(std::string_view literal) { add(literal.data()); }
  template <class T>
    requires std::is_scalar_v<T>
  void add(T value) {
    if constexpr (sizeof(T) == sizeof(int64_t)) {
      key_.push_back(std::bit_cast<int64_t>(value));
    } else {
      static_assert(!std::is_floating_point_v<T>);
      key_.push_back(static_cast<int64_t>(value));
    }
  }
  template <class T>
  void add(const std::vector<T>& items) {
    add(items.size());
    for (const T& item : items) add(item);
  }
  void add(const std::optional<int64_t>& number) {
    add(number.has_value());
    add(number.value_or(0));
  }
  template <size_t kCount>
  void add(const std::array<double, kCount>& numbers) {
    for (const double number : numbers) add(number);
  }

  /// An argument with its tensors taken from the front of `inputs`.
  static const Tensor& substitute(const Tensor& argument, std::span<const Tensor>& inputs);
  static std::vector<Tensor> substitute(const std::vector<Tensor>& argument,
                                        std::span<const Tensor>& inputs);
  static const auto& substitute(const auto& argument, std::span<const Tensor>& /*inputs*/) {
    return argument;
  }

  Tensor run(Body body) const;

 private:
  std::vector<int64_t> key_;
  std::vector<Tensor> inputs_;
};

/// `function(arguments...)`, which must give a new tensor, read no value on the host, write to no
/// argument and draw no random number. Once this thread repeats a call with the same layouts and
/// numbers, and no gradient is recorded, it runs as a kept plan, with the same bits. The function
/// can capture nothing, so a plan cannot be stale.
template <class Function, class... Arguments>
  requires std::is_empty_v<Function>
Tensor planned(Function function, const Arguments&... arguments) {
  static constinit char identity = 0;
  Invocation invocation(&identity);
  (invocation.add(arguments), ...);
  return invocation.run([&](std::span<const Tensor> inputs) {
    // Braces evaluate in order.
    using Substituted = std::tuple<decltype(Invocation::substitute(arguments, inputs))...>;
    return std::apply(function, Substituted{Invocation::substitute(arguments, inputs)...});
  });
}

}  // namespace tensel::composed
