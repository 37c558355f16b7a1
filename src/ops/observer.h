#pragma once

#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "primitives/primitive.h"
#include "tensel/tensor.h"

namespace tensel {

/// Says that primitives which have just been applied amount to one well-known operation.
struct Announcement {
  std::string_view name;
  std::vector<Tensor> outputs;
  // The arguments, in order within each kind. A tensor may be undefined; an absent number is NaN.
  std::vector<Tensor> inputs;
  std::vector<double> numbers;
  std::vector<Dims> lists;

  void add(const Tensor& input) { inputs.push_back(input); }
  void add(const Dims& list) { lists.push_back(list); }
  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void add(T number) {
    numbers.push_back(static_cast<double>(number));
  }
  void add(const std::optional<int64_t>& number) {
    add(number ? static_cast<double>(*number) : std::numeric_limits<double>::quiet_NaN());
  }
  template <class T>
  void add(const std::vector<T>& items) {
    for (const T& item : items) add(item);
  }
};

/// Hears of operations as values, views included, where a Tracer sees kernels on buffers. Each call
/// comes after the fact. `Untraced` does not hide operations from it.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void on_apply(const Primitive& primitive, std::span<const Tensor> inputs,
                        std::span<const Tensor> outputs) = 0;
  virtual void on_write(const Tensor& output, const Primitive& primitive,
                        std::span<const Tensor> inputs) = 0;
  virtual void on_announcement(const Announcement& announcement) = 0;
};

namespace detail {
extern constinit thread_local Observer* active_observer;
}  // namespace detail

inline Observer* current_observer() { return detail::active_observer; }

/// Makes `observer`, which may be null, this thread's until the end of the scope.
class ObserverScope {
 public:
  explicit ObserverScope(Observer* observer)
      : earlier_(std::exchange(detail::active_observer, observer)) {}
  ~ObserverScope() { detail::active_observer = earlier_; }
  ObserverScope(const ObserverScope&) = delete;
  ObserverScope& operator=(const ObserverScope&) = delete;

 private:
  Observer* earlier_;
};

/// Tells the observer, which must exist, that `outputs` are what `name` gives for the arguments.
template <class... Arguments>
[[gnu::cold, gnu::noinline]] void announce(std::span<const Tensor> outputs, std::string_view name,
                                           const Arguments&... arguments) {
  Announcement announcement{name, {outputs.begin(), outputs.end()}};
  (announcement.add(arguments), ...);
  current_observer()->on_announcement(announcement);
}

/// Returns `result`, after announcing it if there is an observer.
template <class... Arguments>
Tensor announced(Tensor result, std::string_view name, const Arguments&... arguments) {
  if (current_observer() != nullptr) announce(std::span(&result, 1), name, arguments...);
  return result;
}

}  // namespace tensel
