#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <tuple>
#include <vector>

#include "onnx/wire/model.h"

namespace tensel::onnx {

/// A FileError if graphs and function calls nest too deeply.
void require_shallow_calls(int depth);

/// A model's functions, and the size of the model once each call is replaced by its function. A few
/// bytes can ask for any number of copies, so that is measured before any is made.
class Functions {
 public:
  /// A FileError if the model would grow past a limit. It must outlive this.
  explicit Functions(const wire::Model& model);

  /// Null for an operator.
  const wire::Function* called_by(const wire::Node& node) const;
  /// Adds a caller's attribute that is about to be copied into a function, with the same error.
  void count_copy(const wire::Attribute& attribute, int depth);

 private:
  struct Size {
    size_t nodes = 0;
    /// Of memory, without the elements of tensors, which copies share.
    size_t bytes = 0;

    /// A FileError past a limit.
    void operator+=(Size more);
  };

  Size size_of(const wire::Attribute& attribute, int depth);
  Size size_of(const wire::Graph& graph, int depth);
  Size size_of(const wire::Function& function, int depth);
  Size size_of(const std::vector<wire::Node>& nodes, int depth);

  using Name = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<Name, const wire::Function*> by_name_;
  std::map<const wire::Function*, Size> sizes_;
  Size total_;
  size_t passed_bytes_ = 0;
};

}  // namespace tensel::onnx
