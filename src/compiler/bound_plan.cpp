#include "compiler/bound_plan.h"

#include <algorithm>
#include <array>

#include "core/sole_owner.h"

namespace tensel {
namespace {

/// Calls `visit(parameter, tensor)` for each defined argument and gradient that the plan reads.
void for_each_parameter(const Recording& recording, std::span<const Tensor> arguments,
                        const auto& visit) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].defined()) visit(recording.arguments[i], *arguments[i].impl());
  }
  for (const GradSlot& slot : recording.slots) {
    if (slot.initial && slot.initial->signature.backend != nullptr)
      visit(*slot.initial, *slot.owner(arguments).grad.impl());
  }
}

ByteRange addresses_of(const Parameter& parameter, const TensorImpl& tensor) {
  return parameter.bytes.shifted(reinterpret_cast<intptr_t>(tensor.data()));
}

/// True if no one else holds the tensor, and it is as it was handed out.
bool can_recycle(const Tensor& tensor, const Storage* storage, const Access& access) {
  if (!is_sole_owner(tensor.impl())) return false;
  const TensorImpl& impl = *tensor.impl();
  return impl.storage.get() == storage && is_sole_owner(impl.storage) && !impl.history &&
         !impl.grad.defined() && impl.offset == access.offset && impl.layout == access.layout;
}

}  // namespace

struct BoundPlan::Call {
  struct Place {
    std::shared_ptr<Storage> storage;
    int64_t offset = 0;
  };
  /// Two, so that a loop may hold each result until it has the next.
  struct Recycled {
    std::array<Tensor, 2> tensors;
    std::array<const Storage*, 2> storages{};
    size_t next = 0;
  };

  Executable::Workspace workspace;
  /// For each buffer that a result views, during one call.
  std::vector<Place> places;
  std::vector<bool> is_viewed;
  /// For each result.
  std::vector<Recycled> recycled;
  std::vector<Tensor> results;
};

BoundPlan::BoundPlan(Recording recording, Graph graph, Arenas arenas, bool optimizes, bool recycles)
    : recording_(std::move(recording)), arenas_(std::move(arenas)) {
  std::vector<int32_t> views(graph.buffers.size());
  for (const Result& result : recording_.results) {
    if (result.access) ++views[result.access->buffer];
    constants_.push_back(result.access ? graph.buffers[result.access->buffer].constant : nullptr);
  }
  for (const Result& result : recording_.results) {
    is_recyclable_.push_back(recycles && result.access &&
                             graph.is(result.access->buffer, Buffer::Kind::Result) &&
                             views[result.access->buffer] == 1);
  }
  executable_ = std::make_shared<Executable>(std::move(graph), optimizes);
}

BoundPlan::~BoundPlan() = default;

std::unique_ptr<BoundPlan::Call> BoundPlan::make_call() const {
  auto call = std::make_unique<Call>(Call{Executable::Workspace(*executable_)});
  call->places.resize(recording_.is_written.size());
  call->is_viewed.resize(call->places.size());
  call->recycled.resize(recording_.results.size());
  call->results.resize(recording_.results.size());
  for (const Result& result : recording_.results) {
    if (result.access) call->is_viewed[result.access->buffer] = true;
  }
  return call;
}

void BoundPlan::rest() const {
  calls_.for_each_idle([](std::unique_ptr<Call>& call) { call = nullptr; });
}

void BoundPlan::end_call(Call& call) const {
  for (size_t i = 0; i < recording_.results.size(); ++i) {
    call.results[i] = Tensor();
    if (recording_.results[i].access) call.places[recording_.results[i].access->buffer] = {};
  }
}

void BoundPlan::bind_externals(Call& call, std::span<const Tensor> arguments,
                               bool marks_writes) const {
  const auto bind = [&](BufferId buffer, const std::shared_ptr<Storage>& storage, int64_t offset,
                        bool marks) {
    call.workspace.bind(buffer, *storage, offset);
    if (call.is_viewed[buffer]) call.places[buffer] = {storage, offset};
    if (marks && recording_.is_written[buffer]) storage->mark_written();
  };
  for (const Binding& binding : recording_.captured)
    bind(binding.buffer, binding.storage, 0, marks_writes);
  for_each_parameter(
      recording_, arguments, [&](const Parameter& parameter, const TensorImpl& tensor) {
        if (tensor.storage->data == nullptr) require_value(*tensor.storage);
        bind(parameter.buffer, tensor.storage, tensor.offset + parameter.bytes.begin, true);
      });
}

Tensor BoundPlan::make_result(Call& call, size_t index, bool keeps) const {
  const Result& result = recording_.results[index];
  if (!result.access) return {};
  const Access& access = *result.access;
  if (constants_[index] != nullptr)
    return make_tensor(access.layout, constants_[index], access.offset);
  Call::Place& place = call.places[access.buffer];
  if (place.storage != nullptr)
    return make_tensor(access.layout, place.storage, place.offset + access.offset);

  Call::Recycled& recycled = call.recycled[index];
  for (size_t i = 0; i < recycled.tensors.size(); ++i) {
    if (!can_recycle(recycled.tensors[i], recycled.storages[i], access)) continue;
    Storage& storage = *recycled.tensors[i].impl()->storage;
    storage.mark_written();
    call.workspace.bind(access.buffer, storage);
    return recycled.tensors[i];
  }
  const Graph& graph = executable_->graph();
  place.storage = allocate_storage(*graph.backend, graph.buffers[access.buffer].bytes);
  place.storage->is_read_only = !result.is_writable;
  call.workspace.bind(access.buffer, *place.storage);
  Tensor tensor = make_tensor(access.layout, place.storage, access.offset);
  if (keeps && is_recyclable_[index]) {
    recycled.tensors[recycled.next] = tensor;
    recycled.storages[recycled.next] = place.storage.get();
    recycled.next = 1 - recycled.next;
  }
  return tensor;
}

void BoundPlan::repeat_host_effects() const {
  for (const SettingUse& setting : recording_.settings) {
    if (setting.final) *setting.cell = *setting.final;
  }
  for (const TensorGuard& guard : recording_.tensors) {
    if (guard.final_requires_grad != guard.requires_grad)
      guard.tensor.requires_grad_(guard.final_requires_grad);
  }
}

void BoundPlan::run(std::span<const Tensor> arguments, size_t count, std::vector<Tensor>& results,
                    const std::vector<Binding>* survivors) const {
  const auto loan = calls_.borrow([] { return nullptr; });
  if (*loan == nullptr) *loan = make_call();
  Call& call = **loan;
  const struct Ending {
    ~Ending() { plan.end_call(call); }
    const BoundPlan& plan;
    Call& call;
  } ending{*this, call};

  bind_externals(call, arguments, survivors == nullptr);
  for (const Binding& survivor :
       survivors != nullptr ? std::span(*survivors) : std::span<const Binding>()) {
    call.workspace.bind(survivor.buffer, *survivor.storage);
    if (call.is_viewed[survivor.buffer]) call.places[survivor.buffer] = {survivor.storage, 0};
  }
  // A gradient that is replaced unread goes first, so that its memory can serve the new one.
  for (const GradSlot& slot : recording_.slots) {
    if (slot.result && !slot.initial) slot.owner(arguments).grad = Tensor();
  }
  // Shapes may never come again, as in decoding. A training step may have spent a call on its
  // state.
  const bool keeps = survivors == nullptr || recording_.grad_mode;
  for (size_t i = 0; i < recording_.results.size(); ++i)
    call.results[i] = make_result(call, i, keeps);

  executable_->run(call.workspace, *arenas_->borrow([] { return Arena(); }), recording_.random);

  // No gradient is among the first `count` results, or shares its result with another.
  for (const GradSlot& slot : recording_.slots) {
    if (slot.result) slot.owner(arguments).grad = std::move(call.results[*slot.result]);
  }
  if (survivors == nullptr) repeat_host_effects();
  for (size_t i = 0; i < count; ++i) results.push_back(std::move(call.results[i]));
}

bool has_aliasing(const Recording& recording, std::span<const Tensor> arguments,
                  bool is_first_call) {
  bool overlaps = false;
  for_each_parameter(
      recording, arguments, [&](const Parameter& parameter, const TensorImpl& tensor) {
        const ByteRange own = addresses_of(parameter, tensor);
        const bool is_written = recording.is_written[parameter.buffer];
        for (const Binding& binding : recording.captured) {
          overlaps |= own.intersects(addresses_of(*binding.storage)) &&
                      (is_written || recording.is_written[binding.buffer]);
        }
        if (!is_written) return;
        for_each_parameter(
            recording, arguments, [&](const Parameter& other, const TensorImpl& other_tensor) {
              overlaps |= &other != &parameter && own.intersects(addresses_of(other, other_tensor));
            });
      });
  for (const GradSlot& slot : recording.slots) {
    if (slot.captured.defined()) continue;
    for (const GradSlot& other : recording.slots)
      overlaps |= &other != &slot && &other.owner(arguments) == &slot.owner(arguments);
  }
  if (overlaps || !is_first_call) return overlaps;
  std::vector<AddressRange> ranges;
  for (const Binding& binding : recording.captured)
    ranges.push_back({addresses_of(*binding.storage), recording.is_written[binding.buffer]});
  return has_write_conflict(std::move(ranges));
}

}  // namespace tensel
