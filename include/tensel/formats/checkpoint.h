#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tensel/ops/creation.h"
#include "tensel/state_dict.h"

/// A safetensors file with everything that training needs to go on exactly where it stopped:
///
///     const checkpoint::Parts run{{"model", net}, {"optimizer", adam}, {"epoch", epoch}};
///     checkpoint::save(run, "run.safetensors");
///     checkpoint::load(run, "run.safetensors");
namespace tensel::checkpoint {

/// The format version that `save` writes, and the newest that `load` reads.
inline constexpr int64_t kVersion = 1;

/// A named piece of state. The name has no dot. The object or number must outlive the part.
class TENSEL_API Part {
 public:
  Part(std::string name, const Stateful& object);
  Part(std::string name, const Stateful&&) = delete;
  /// Loading copies into the tensor.
  Part(std::string name, const Tensor& tensor);
  template <class T>
    requires std::is_arithmetic_v<T>
  Part(std::string name, T& number) : Part(std::move(name), from_blob(&number, Shape{})) {}

  const std::string& name() const { return name_; }
  /// As those of Stateful. The key of a tensor or a number is "value".
  StateDict state_dict() const;
  std::function<void()> prepare_load(const StateDict& state) const;

 private:
  std::string name_;
  const Stateful* object_ = nullptr;
  Tensor tensor_;
};

using Parts = std::vector<Part>;

/// Writes the parts, under keys "NAME.KEY", and the state of the random generator. The file is
/// replaced atomically.
TENSEL_API void save(const Parts& parts, const std::string& path);

/// Restores the parts and the random generator in place, so compiled steps stay valid. Parts of the
/// file that are not asked for are left out. On an error nothing has changed.
TENSEL_API void load(const Parts& parts, const std::string& path);

}  // namespace tensel::checkpoint
