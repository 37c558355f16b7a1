#include "tensel/nn/containers.h"

#include <algorithm>
#include <cstdlib>

#include "core/check.h"
#include "tensel/tracing.h"

namespace tensel::nn {

size_t detail::child_index(const Module& container, int64_t index, size_t size) {
  const auto count = static_cast<int64_t>(size);
  require<IndexError>(index >= -count && index < count,
                      "{}: index {} is out of range for {} modules", container.type_name(), index,
                      count);
  return static_cast<size_t>(index < 0 ? index + count : index);
}

Sequential::Sequential()
    : Layer("Sequential", "", [](const Module& self, Tensor x) {
        for (const auto& [name, child] : self.named_children()) x = Layer::from(child)(x);
        return x;
      }) {}

Sequential::Sequential(std::initializer_list<Layer> layers) : Sequential() {
  for (const Layer& layer : layers) append(layer);
}

void Sequential::append(const Layer& layer) const {
  const Untraced untraced;
  // Past every name in use, which after a removal is not the number of children.
  int64_t next = size();
  for (const auto& [name, child] : named_children()) {
    next = std::max<int64_t>(next, std::strtoll(name.c_str(), nullptr, 10) + 1);
  }
  set_module(std::to_string(next), layer);
}

void Sequential::set(int64_t index, const Layer& layer) const {
  const auto children = named_children();
  set_module(children[detail::child_index(*this, index, children.size())].first, layer);
}

Layer Sequential::operator[](int64_t index) const {
  const auto children = named_children();
  return Layer::from(children[detail::child_index(*this, index, children.size())].second);
}

int64_t Sequential::size() const { return static_cast<int64_t>(named_children().size()); }

}  // namespace tensel::nn
