#include "compiler/passes/ordering.h"

#include <algorithm>

namespace tensel {

Ordering::Ordering(const Graph& graph)
    : graph_(graph),
      last_read_(graph.buffers.size(), kNever),
      last_write_(last_read_),
      holds_checked_indices_(graph.buffers.size()) {}

int64_t Ordering::last_dependency(Accesses reads, Accesses writes) const {
  int64_t last = kNever;
  for (const Access& read : reads) last = std::max(last, last_write_[read.buffer]);
  for (const Access& write : writes) {
    last = std::max({last, last_write_[write.buffer], last_read_[write.buffer]});
    if (graph_.is(write.buffer, Buffer::Kind::External)) last = std::max(last, last_check_);
  }
  return last;
}

void Ordering::add(Accesses reads, Accesses writes, int64_t position) {
  for (const Access& read : reads)
    last_read_[read.buffer] = std::max(last_read_[read.buffer], position);
  for (const Access& write : writes)
    last_write_[write.buffer] = std::max(last_write_[write.buffer], position);
}

void Ordering::add_check(const Node& node, int64_t position) {
  const bool can_reject = std::visit(
      [&]<class P>(const P& /*p*/) {
        // The scatters of a backward pass use indices that the forward pass checked or made.
        if constexpr (OneOf<P, prim::Gather>) holds_checked_indices_[node.inputs[1].buffer] = true;
        if constexpr (OneOf<P, prim::MaxPool>)
          holds_checked_indices_[node.outputs.back().buffer] = true;
        if constexpr (OneOf<P, prim::Scatter>)
          return !holds_checked_indices_[node.inputs[1].buffer];
        return OneOf<P, prim::Gather, prim::ScatterFold, prim::CrossEntropy, prim::CrossEntropyGrad,
                     prim::Map, prim::HostCall>;
      },
      node.primitive);
  if (can_reject) last_check_ = std::max(last_check_, position);
}

}  // namespace tensel
