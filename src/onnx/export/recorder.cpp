#include "onnx/export/recorder.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "backends/backend.h"
#include "core/check.h"
#include "core/locks.h"
#include "onnx/export/translate.h"
#include "tensel/autodiff.h"

namespace tensel::onnx::exporter {
namespace {

const Storage* storage_of(const Tensor& tensor) { return impl_of(tensor).storage.get(); }

/// Stands as the tracer of storages that outlive their own, so that no later one takes them for
/// its.
const Tracer* ended_trace() {
  static const auto* const tracer = new Recorder(0, false);
  return tracer;
}
TENSEL_CALL_AT_LOAD(ended_trace);

}  // namespace

Recorder::~Recorder() {
  for (const std::weak_ptr<Storage>& buffer : buffers_) {
    if (const std::shared_ptr<Storage> storage = buffer.lock()) storage->tracer = ended_trace();
  }
}

Draft Recorder::record(Function function, const StateDict& state, std::span<const Layout> inputs) {
  {
    const NoGrad no_grad;
    const TraceScope tracing(*this);
    const ObserverScope observing(this);
    std::vector<Tensor> placeholders;
    for (const Layout& layout : inputs) {
      placeholders.push_back(allocate_tensor(layout, cpu_backend()));
      draft_.inputs.push_back(draft_.add(Draft::kInput, {}));
      bind(placeholders.back(), draft_.inputs.back());
    }
    for (const auto& [name, tensor] : state) {
      if (find(tensor) != nullptr) continue;
      bind(tensor, draft_.constant(tensor, name));
      entries_.back().is_captured = true;
    }
    for (const Tensor& output : function(placeholders)) {
      if (output.defined()) draft_.outputs.push_back(value(output));
    }
  }
  Draft result = pruned(draft_);
  check(result);
  return result;
}

void Recorder::check(const Draft& draft) const {
  require<ValueError>(!draft.outputs.empty(), "export: the function returned no tensor");
  for (const Draft::Node& node : draft.nodes) {
    require<TraceError>(node.op != Draft::kRefusal, "export: {}", node.text);
    require<TraceError>(
        !node.is_constant() || !written_.contains(storage_of(node.constant)),
        "export: the outputs depend on {}, which the function also changes in place, and an ONNX "
        "model keeps no state between calls; pass it as an input and return its new value",
        node.text.empty() ? "a captured tensor" : "'" + node.text + "'");
  }
}

std::shared_ptr<Storage> Recorder::add_buffer(Backend& backend, size_t bytes) {
  auto storage = std::make_shared<Storage>();
  storage->backend = &backend;
  storage->bytes = bytes;
  storage->tracer = this;
  buffers_.push_back(storage);
  return storage;
}

bool Recorder::allows_host_read(const Storage& storage) const {
  return storage.tracer == nullptr && !written_.contains(&storage);
}

Tensor& Recorder::on_grad_access(const Tensor& tensor, bool /*is_write*/) {
  return gradients_.try_emplace(tensor.impl(), impl_of(tensor).grad).first->second;
}

void Recorder::on_unrepeatable(std::string_view what) {
  fail<TraceError>("export: the function cannot be exported, because {}", what);
}

Recorder::Entry* Recorder::find(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  if (const auto found = by_identity_.find(tensor.impl()); found != by_identity_.end())
    return found->second;
  // Another handle to the same elements may have been made outside the trace.
  for (Entry* entry : std::views::reverse(by_storage_[impl.storage.get()])) {
    const TensorImpl& known = impl_of(entry->tensor);
    if (known.offset == impl.offset && known.layout == impl.layout) return entry;
  }
  return nullptr;
}

Recorder::Entry& Recorder::add_entry(const Tensor& tensor) {
  Entry& entry = entries_.emplace_back();
  entry.tensor = tensor;
  by_identity_[tensor.impl()] = &entry;
  by_storage_[storage_of(tensor)].push_back(&entry);
  return entry;
}

Recorder::Entry& Recorder::entry_of(const Tensor& tensor) {
  if (Entry* known = find(tensor)) return *known;
  const TensorImpl& impl = impl_of(tensor);
  const auto filled = [&](Id element) {
    return tensor.dim() == 0 ? element
                             : draft_.add("Expand", {element, draft_.ints(tensor.shape())});
  };
  Id content = kAbsent;
  const Tracer* owner = impl.storage->tracer;
  const bool is_from_empty = owner != nullptr && (owner == this || owner == current_tracer());
  if (is_from_empty) {
    content = filled(draft_.scalar(0, tensor.dtype()));
  } else if (require_value(*impl.storage);
             tensor.strides() == Dims::filled(tensor.dim(), 0) && impl.storage->bytes > 0) {
    content = filled(draft_.constant(make_tensor({tensor.dtype()}, impl.storage, impl.offset)));
  } else {
    content = draft_.constant(tensor);
  }
  Entry& entry = add_entry(tensor);
  entry.is_captured = !is_from_empty;
  set(entry, content);
  return entry;
}

void Recorder::set(Entry& entry, Id value) {
  entry.value = value;
  entry.writes = entry.root->writes;
  draft_.values[value].shape = entry.tensor.shape();
  draft_.values[value].dtype = entry.tensor.dtype();
}

Id Recorder::current(Entry& entry) {
  std::vector<Entry*> stale;
  for (Entry* view = &entry; view->writes != view->root->writes; view = view->parent)
    stale.push_back(view);
  for (Entry* view : std::views::reverse(stale)) set(*view, view->derive(view->parent->value));
  return entry.value;
}

Id Recorder::value(const Tensor& tensor) {
  return tensor.defined() ? current(entry_of(tensor)) : kAbsent;
}

Id Recorder::unexpanded(const Tensor& tensor) {
  Id id = value(tensor);
  while (draft_.producer(id).op == "Expand" && draft_.values[draft_.producer(id).inputs[0]].shape)
    id = draft_.producer(id).inputs[0];
  return id;
}

Id Recorder::reshape(Id value, const Shape& shape) {
  if (draft_.producer(value).op == "Reshape") value = draft_.producer(value).inputs[0];
  const Id result = draft_.add("Reshape", {value, draft_.ints(shape)});
  draft_.values[result].shape = shape;
  return result;
}

Id Recorder::transpose(Id value, Dims order) {
  if (const Draft::Node& earlier = draft_.producer(value); earlier.op == "Transpose") {
    const auto& first = std::get<std::vector<int64_t>>(earlier.attributes[0].value);
    for (int64_t& axis : order) axis = first[axis];
    value = earlier.inputs[0];
  }
  if (std::ranges::is_sorted(order)) return value;
  return draft_.add("Transpose", {value}, {{"perm", to_list(order)}});
}

void Recorder::bind(const Tensor& tensor, Id value) {
  const auto found = by_identity_.find(tensor.impl());
  Entry& entry = found != by_identity_.end() ? *found->second : add_entry(tensor);
  entry.root = &entry;
  entry.parent = nullptr;
  set(entry, value);
}

void Recorder::alias(const Tensor& handle, const Tensor& tensor) {
  Entry& entry = entry_of(tensor);
  by_identity_[handle.impl()] = &entry;
}

void Recorder::rederive(const Tensor& view, Derivation derivation) {
  Entry& entry = entry_of(view);
  entry.derive = std::move(derivation);
  set(entry, entry.derive(current(*entry.parent)));
}

void Recorder::add_view(const Tensor& view, Entry& parent, const Primitive& primitive, Id value) {
  Entry& entry = add_entry(view);
  entry.parent = &parent;
  entry.root = parent.root;
  entry.view = primitive;
  entry.derive = [this, &entry](Id source) { return translate_view(*this, entry.view, source); };
  set(entry, value != kAbsent ? value : entry.derive(current(parent)));
}

void Recorder::on_apply(const Primitive& primitive, std::span<const Tensor> inputs,
                        std::span<const Tensor> outputs) {
  if (const auto* split = std::get_if<prim::Split>(&primitive)) {
    Entry& parent = entry_of(inputs[0]);
    Id part = draft_.add("Split", {current(parent), draft_.ints(split->sizes)},
                         {{"axis", split->axis}}, outputs.size());
    int64_t start = 0;
    for (size_t i = 0; i < outputs.size(); start += split->sizes[i++])
      add_view(outputs[i], parent, prim::Slice{split->axis, start, 1, split->sizes[i]}, part++);
  } else if (std::visit([]<class P>(const P&) { return ViewPrimitive<P>; }, primitive)) {
    add_view(outputs[0], entry_of(inputs[0]), primitive, kAbsent);
  } else {
    const std::vector<Id> results = translate(*this, primitive, inputs, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) bind(outputs[i], results[i]);
  }
}

Id Recorder::written_through(const Entry& view, Id value) {
  const Shape& shape = view.parent->tensor.shape();
  if (const auto* permute = std::get_if<prim::Permute>(&view.view))
    return transpose(value, inverse_permutation(permute->order));
  if (const auto* slice = std::get_if<prim::Slice>(&view.view)) {
    // The same slice of the positions along the axis says where each element belongs.
    Shape along = Dims::filled(shape.size(), 1);
    along[slice->axis] = shape[slice->axis];
    const Id positions = view.derive(reshape(range(draft_, shape[slice->axis]), along));
    const Id places = draft_.add("Expand", {positions, draft_.add("Shape", {value})});
    return draft_.add("ScatterElements", {current(*view.parent), places, value},
                      {{"axis", slice->axis}});
  }
  if (std::holds_alternative<prim::Restride>(view.view) || view.tensor.numel() != shape.product())
    return draft_.refusal("a write through an expanded view has no ONNX form; clone it first");
  return reshape(value, shape);
}

void Recorder::on_write(const Tensor& output, const Primitive& primitive,
                        std::span<const Tensor> inputs) {
  const bool is_traced = current_tracer() == this;
  if (!is_traced) {
    // The write has happened. Unless the tensor was computed here, its memory tells the rest.
    const Entry* known = find(output);
    if (known == nullptr || known->root->is_captured) return;
  }
  Id value = translate(*this, primitive, inputs, std::span(&output, 1))[0];
  Entry* entry = &entry_of(output);
  if (entry->parent != nullptr && draft_.producer(value).op == "Expand") {
    // The view's size may follow from no formula, as that of a slice which is clamped.
    const Id element = draft_.producer(value).inputs[0];
    value = draft_.add("Expand", {element, draft_.add("Shape", {current(*entry)})});
  }
  for (; entry->parent != nullptr; entry = entry->parent) value = written_through(*entry, value);
  ++entry->writes;
  set(*entry, value);
  if (is_traced) written_.insert(storage_of(output));
}

void Recorder::on_announcement(const Announcement& announcement) { translate(*this, announcement); }

}  // namespace tensel::onnx::exporter
