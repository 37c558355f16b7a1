#include "compiler/function_tracer.h"

#include <algorithm>

#include "core/check.h"
#include "core/runtime.h"
#include "ops/tape.h"
#include "tensel/autodiff.h"

namespace tensel {

FunctionTracer::FunctionTracer(std::span<const Tensor> arguments)
    : first_sequence_(next_sequence()), arguments_(arguments.begin(), arguments.end()) {
  recording_.epoch = kernel_epoch();
  recording_.grad_mode = is_grad_enabled();
  for (const Tensor& argument : arguments)
    placeholders_.push_back(stand_in_for(argument, recording_.arguments.emplace_back()));
}

Tensor FunctionTracer::add_parameter(const Signature& signature, Parameter& parameter) {
  parameter.signature = signature;
  if (signature.backend == nullptr) return {};
  parameter.bytes = extent(signature.layout);
  const std::shared_ptr<Storage> storage =
      add_placeholder(*signature.backend, parameter.bytes.size());
  storage->is_read_only = !signature.is_writable;
  parameter.buffer = storage->buffer;
  return make_tensor(signature.layout, storage, -parameter.bytes.begin);
}

Tensor FunctionTracer::stand_in_for(const Tensor& real, Parameter& parameter) {
  const Untraced untraced;
  Tensor placeholder = add_parameter(Signature::of(real), parameter);
  if (!real.defined()) return placeholder;
  require_value(*impl_of(real).storage);
  if (parameter.signature.requires_grad) make_leaf(placeholder);
  stand_ins_.push_back({placeholder.impl()->storage, placeholder.impl()->history.record, real});
  return placeholder;
}

void FunctionTracer::on_use(const Tensor& tensor) {
  const TensorImpl& impl = *tensor.impl();
  if (impl.storage->tracer != nullptr || impl.storage->is_constant || !used_.insert(&impl).second)
    return;
  uses_.push_back(
      {tensor.impl(),
       {{}, impl.storage.get(), impl.offset, impl.layout, static_cast<bool>(impl.history), false}});
}

Tensor& FunctionTracer::on_grad_access(const Tensor& tensor, bool is_write) {
  const auto found = std::ranges::find(placeholders_, tensor.impl(), &Tensor::impl);
  std::optional<size_t> argument;
  if (tensor.defined() && found != placeholders_.end()) argument = found - placeholders_.begin();
  const Tensor& owner = argument ? arguments_[*argument] : tensor;
  require<TraceError>(
      !argument || recording_.arguments[*argument].signature.is_leaf,
      "backward: inside a compiled function it cannot continue into the history of argument {}; "
      "detach that argument, or compute it inside the function",
      argument.value_or(0));

  Slot*& slot = slot_of_[&impl_of(owner)];
  if (slot == nullptr) {
    Slot fresh{owner.impl(), tensor.impl().get(), argument};
    if (!is_write) fresh.value = stand_in_for(owner.impl()->grad, fresh.initial.emplace());
    fresh.placeholder = fresh.value.impl();
    slot = &slots_.emplace_back(std::move(fresh));
  }
  if (slot->handle != tensor.impl().get())
    obstacle_ = "it reaches one gradient through two tensors";
  return slot->value;
}

void FunctionTracer::on_setting_access(const Cell& cell, bool is_write) {
  if (!setting_of_.contains(cell.get())) {
    recording_.settings.push_back(
        {cell, is_write ? std::nullopt : std::optional(cell->load()), {}});
    setting_of_[cell.get()] = recording_.settings.size() - 1;
  }
  if (is_write) recording_.settings[setting_of_[cell.get()]].final = 0;
}

size_t FunctionTracer::add_result(const Tensor& tensor) {
  Result& result = recording_.results.emplace_back();
  if (tensor.defined()) result = {access_of(tensor), tensor.is_writable()};
  return recording_.results.size() - 1;
}

size_t FunctionTracer::add_result(BufferId buffer) {
  recording_.results.push_back({Access{
      buffer, 0, contiguous_layout(uint8, {static_cast<int64_t>(graph().buffers[buffer].bytes)})}});
  return recording_.results.size() - 1;
}

std::vector<std::pair<FunctionTracer::Source, Edge>> FunctionTracer::sources() const {
  std::vector<std::pair<Source, Edge>> sources;
  for (size_t i = 0; i < placeholders_.size(); ++i) {
    if (recording_.arguments[i].signature.requires_grad)
      sources.push_back({{{}, i}, placeholders_[i].impl()->history});
  }
  for (const Use& use : uses_) {
    const std::shared_ptr<TensorImpl> impl = use.tensor.lock();
    if (impl == nullptr || !impl->history) continue;
    if (impl->history.record->is_leaf() || impl->history.record->sequence < first_sequence_)
      sources.push_back({{Tensor(impl)}, impl->history});
  }
  return sources;
}

void FunctionTracer::finish_slots() {
  for (const Slot& slot : slots_) {
    const std::shared_ptr<TensorImpl> owner = slot.owner.lock();
    if (owner == nullptr) continue;
    GradSlot finished{
        slot.argument ? Tensor() : Tensor(owner), slot.argument.value_or(0), slot.initial, {}};
    const bool is_unchanged =
        slot.initial && (slot.value.defined() ? slot.value.impl() == slot.placeholder.lock()
                                              : slot.initial->signature.backend == nullptr);
    if (!is_unchanged) finished.result = add_result(slot.value);
    recording_.slots.push_back(std::move(finished));
  }
  slots_.clear();
}

void FunctionTracer::finish_guards() {
  for (Use& use : uses_) {
    use.guard.tensor = Tensor(use.tensor.lock());
    if (!use.guard.tensor.defined()) continue;
    use.guard.final_requires_grad = static_cast<bool>(use.guard.tensor.impl()->history);
    recording_.tensors.push_back(std::move(use.guard));
  }
  for (SettingUse& setting : recording_.settings) {
    if (setting.final) setting.final = setting.cell->load();
  }
}

/// A placeholder that the function kept becomes a view of the real tensor, history included.
void FunctionTracer::connect_surviving_placeholders() {
  for (const StandIn& stand_in : stand_ins_) {
    const TensorImpl& real = *stand_in.real.impl();
    if (const std::shared_ptr<Record> record = stand_in.leaf.lock();
        record != nullptr && real.history) {
      record->edges = {real.history};
      record->inputs = {real.layout};
      record->primitive = prim::Elementwise{Op::Cast, real.layout.dtype};
    }
    if (const std::shared_ptr<Storage> storage = stand_in.storage.lock()) {
      storage->data = real.data() + extent(real.layout).begin;
      storage->owner = real.storage;
      storage->tracer = nullptr;
      storage->is_exposed = real.storage->is_exposed = true;
      obstacle_ = "it keeps an argument after the call";
    }
  }
}

std::vector<Binding> FunctionTracer::finish() {
  placeholders_.clear();
  finish_slots();
  for (const Result& result : recording_.results) {
    if (result.access && graph().is(result.access->buffer, Buffer::Kind::Temporary))
      graph().buffers[result.access->buffer].kind = Buffer::Kind::Result;
  }
  finish_guards();
  connect_surviving_placeholders();
  std::vector<Binding> survivors = materialize_survivors(true);
  if (!survivors.empty())
    obstacle_ =
        "it keeps a tensor that it computed; update a captured tensor with copy_, or return the "
        "value";
  recording_.captured = captured();
  recording_.random = random_use();
  for (BufferId buffer = 0; buffer < std::ssize(graph().buffers); ++buffer)
    recording_.is_written.push_back(is_written(buffer));
  return survivors;
}

}  // namespace tensel
