#pragma once

#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensel/function_ref.h"
#include "tensel/onnx/value.h"

namespace tensel::onnx {

/// The plans of one region, each for the shapes of its arguments and the values of those that
/// decide other shapes. Calls may come from many threads at once.
class RegionPlans {
 public:
  struct Argument {
    const Value* value = nullptr;
    /// The body gets it as a constant.
    bool decides = false;
  };
  using Body = FunctionRef<std::vector<Value>(std::vector<Value>)>;

  /// Does what `body` does, or nothing the first time that it sees such arguments: sizes that come
  /// from data may never come again, and then compiling would only cost time.
  std::optional<std::vector<Value>> call(std::span<const Argument> arguments, Body body);

 private:
  struct Entry;

  /// Null if the key is new.
  std::shared_ptr<Entry> find(std::string key);

  /// The most recently used comes first.
  std::list<std::pair<std::string, std::shared_ptr<Entry>>> entries_;
};

}  // namespace tensel::onnx
