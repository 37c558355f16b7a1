#include "ops/tape.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/check.h"
#include "core/sole_owner.h"
#include "ops/saved_values.h"
#include "ops/tracer.h"
#include "tensel/grad_mode.h"

namespace tensel {
namespace {

constinit thread_local bool grad_mode = true;

/// Records that are about to be freed. They are linked through their first edges, since freeing
/// must neither recurse nor allocate.
class DoomedRecords {
 public:
  /// Empties the record's edges, and keeps the records that only they held.
  void take_from(Record& record) {
    for (Edge& edge : record.edges) add(std::move(edge.record));
    for (SavedTensor& saved : record.saved) add(std::move(saved.history.record));
  }

  /// Null at the end.
  std::shared_ptr<Record> pop() {
    std::shared_ptr<Record> record = std::move(top_);
    if (record != nullptr) top_ = std::move(record->edges[0].record);
    return record;
  }

 private:
  void add(std::shared_ptr<Record> record) {
    while (is_sole_owner(record) && !record->edges.empty()) {
      std::shared_ptr<Record> next = std::exchange(record->edges[0].record, std::move(top_));
      top_ = std::exchange(record, std::move(next));
    }
  }

  std::shared_ptr<Record> top_;
};

}  // namespace

bool is_grad_enabled() { return grad_mode; }
void set_grad_enabled(bool enabled) { grad_mode = enabled; }

uint64_t next_sequence() {
  static std::atomic<uint64_t> counter = 0;
  return counter.fetch_add(1, std::memory_order_relaxed);
}

Record::Record() : sequence(next_sequence()) {}

Record::~Record() {
  DoomedRecords doomed;
  doomed.take_from(*this);
  while (const std::shared_ptr<Record> record = doomed.pop()) doomed.take_from(*record);
}

Tensor BackwardStep::saved(size_t index) const {
  if (record->is_freed) {
    fail<GradientError>(
        "backward: the tensors that {} saved were freed by an earlier backward pass; "
        "give that pass retain_graph to go through the graph again",
        record->name());
  }
  const SavedTensor& entry = record->saved[index];
  if (impl_of(entry.value).storage->version != entry.version) {
    fail<GradientError>(
        "backward: a tensor of shape {} that the gradient of {} needs was changed in place; "
        "change a clone, or change it after the backward pass",
        entry.value.shape(), record->name());
  }
  if (!is_grad_enabled()) return entry.value;
  Tensor differentiable = entry.value.detach();
  differentiable.impl()->history = entry.output ? Edge{record, *entry.output} : entry.history;
  return differentiable;
}

const Layout& BackwardStep::input_layout(size_t index) const { return record->inputs[index]; }

Tensor BackwardStep::grad_or_zeros(size_t output) const {
  const Layout& layout = record->outputs[output];
  return grads[output].defined() ? grads[output]
                                 : literal(0, layout.dtype, *record->backend, layout.shape);
}

const Edge& history_of(const Tensor& tensor) {
  TensorImpl& impl = impl_of(tensor);
  if (Tracer* tracer = current_tracer()) tracer->on_use(tensor);
  if (impl.base != nullptr && impl.base->rewrites != impl.rewrites &&
      impl.base->storage == impl.storage) {
    impl.rewrites = impl.base->rewrites;
    const int64_t offset = (impl.offset - impl.base->offset) / impl.layout.element_bytes();
    const Tensor base(impl.base);
    record_primitive(prim::Restride{impl.layout.shape, impl.layout.strides, offset},
                     std::span(&base, 1), std::span(&tensor, 1));
  }
  return impl.history;
}

void make_leaf(const Tensor& tensor) {
  attach_record({}, std::span(&tensor, 1))->leaf = tensor.impl();
  tensor.impl()->base = nullptr;
}

bool needs_record(std::span<const Tensor> inputs) {
  return grad_mode && std::ranges::any_of(inputs, [](const Tensor& input) {
           return input.defined() && history_of(input);
         });
}

std::shared_ptr<Record> attach_record(std::span<const Tensor> inputs,
                                      std::span<const Tensor> outputs) {
  // Histories come first: bringing one up to date makes a record, which must be the older.
  std::vector<Edge> edges;
  edges.reserve(inputs.size());
  for (const Tensor& input : inputs) edges.push_back(input.defined() ? history_of(input) : Edge{});
  auto record = std::make_shared<Record>();
  record->edges = std::move(edges);
  record->inputs.reserve(inputs.size());
  for (const Tensor& input : inputs)
    record->inputs.push_back(input.defined() ? layout_of(input) : Layout{});
  record->outputs.reserve(outputs.size());
  for (const Tensor& output : outputs) {
    const auto index = static_cast<uint32_t>(record->outputs.size());
    record->outputs.push_back(output.defined() ? layout_of(output) : Layout{});
    if (!output.defined() || !is_floating_point(output.dtype())) continue;
    record->backend = &backend_of(output);
    output.impl()->history = {record, index};
  }
  return record;
}

SavedTensor save_tensor(const Tensor& tensor, const Record& record) {
  SavedTensor saved{tensor.detach(), impl_of(tensor).storage->version, history_of(tensor), {}};
  if (saved.history.record.get() == &record) saved.output = std::exchange(saved.history, {}).output;
  return saved;
}

void record_primitive(const Primitive& primitive, std::span<const Tensor> inputs,
                      std::span<const Tensor> outputs) {
  if (!is_floating_point(outputs[0].dtype())) return;
  const std::shared_ptr<Record> record = attach_record(inputs, outputs);
  record->primitive = primitive;
  const SavedValues wanted = values_to_save(primitive, record->edges);
  if (wanted.inputs == 0 && wanted.outputs == 0) return;
  record->saved.resize(inputs.size() + outputs.size());
  for (size_t i = 0; i < record->saved.size(); ++i) {
    const bool is_input = i < inputs.size();
    const size_t index = is_input ? i : i - inputs.size();
    if (((is_input ? wanted.inputs : wanted.outputs) >> index & 1) != 0) {
      record->saved[i] = save_tensor(is_input ? inputs[index] : outputs[index], *record);
    }
  }
}

void link_view(const Tensor& view, const Tensor& source) {
  const std::shared_ptr<TensorImpl>& impl = source.impl();
  TensorImpl& result = *view.impl();
  result.base = impl->base != nullptr && impl->base->storage == impl->storage ? impl->base : impl;
  result.rewrites = result.base->rewrites;
}

}  // namespace tensel
