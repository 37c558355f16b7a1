#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace tensel {

template <class Signature>
class FunctionRef;

/// A borrowed callable, for parameters that are only called before the function returns.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
    requires std::is_invocable_r_v<Result, const F&, Args...> && std::is_object_v<F>
  FunctionRef(const F& callable)
      : callable_(std::addressof(callable)), call_([](const void* target, Args... args) -> Result {
          return static_cast<Result>((*static_cast<const F*>(target))(std::forward<Args>(args)...));
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace tensel
