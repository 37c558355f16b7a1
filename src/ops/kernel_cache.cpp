#include "ops/kernel_cache.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/float_mode.h"
#include "core/per_thread.h"
#include "core/runtime.h"
#include "ops/tensor_impl.h"
#include "ops/tracer.h"
#include "primitives/shape_rules.h"

namespace tensel {
namespace {

constexpr size_t kMaxEntries = 2048;

struct Cache {
  uint64_t epoch = 0;
  std::unordered_multimap<uint64_t, PreparedCall> entries;
};

std::vector<Layout> layouts_of(std::span<const Tensor> tensors) {
  std::vector<Layout> layouts;
  layouts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) layouts.push_back(layout_of(tensor));
  return layouts;
}

}  // namespace

PreparedCall::PreparedCall(Backend& backend, const Primitive& primitive,
                           std::span<const Tensor> inputs, const Layout* destination)
    : backend_(&backend),
      primitive_(primitive),
      inputs_(layouts_of(inputs)),
      outputs_(destination != nullptr ? std::vector{*destination}
                                      : infer_outputs(primitive, inputs_)),
      has_destination_(destination != nullptr),
      is_supported_(backend.supports(primitive, inputs_)) {}

bool PreparedCall::is_for(const Backend& backend, const Primitive& primitive,
                          std::span<const Tensor> inputs, const Layout* destination) const {
  return backend_ == &backend && has_destination_ == (destination != nullptr) &&
         (destination == nullptr || outputs_[0] == *destination) &&
         std::ranges::equal(inputs_, inputs, {}, {}, layout_of) &&
         same_primitive(primitive_, primitive);
}

void PreparedCall::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  const KernelFloatMode float_mode;
  if (kernel_ == nullptr) {
    if (std::ranges::all_of(outputs_, [](const Layout& output) { return output.numel() == 0; }))
      return;
    const KernelRequest request{primitive_, inputs_, outputs_};
    kernel_ = backend_->prepare(request);
    scratch_bytes_ = kernel_->scratch_bytes();
    nanoseconds_ = expected_nanoseconds(request);
  }
  constexpr size_t kMaxOperands = 12;
  std::array<std::byte*, kMaxOperands> addresses;
  size_t count = 0;
  for (const std::span<const Tensor> tensors : {inputs, outputs}) {
    for (const Tensor& tensor : tensors) {
      const TensorImpl& impl = *tensor.impl();
      if (impl.storage->data == nullptr) require_value(*impl.storage);
      addresses[count++] = impl.data();
    }
  }
  const Memory scratch =
      scratch_bytes_ > 0 ? Memory(backend_->allocator(), scratch_bytes_) : Memory();
  const LongWorkScope scope(nanoseconds_);
  kernel_->run({{addresses.data(), inputs.size()},
                {addresses.data() + inputs.size(), outputs.size()},
                scratch.data()});
}

PreparedCall& cached_call(Backend& backend, const Primitive& primitive,
                          std::span<const Tensor> inputs, const Layout* destination) {
  auto& cache = per_thread<Cache>();
  if (cache.epoch != kernel_epoch() || cache.entries.size() > kMaxEntries) {
    cache.entries.clear();
    cache.epoch = kernel_epoch();
  }
  uint64_t hash = 0;
  mix_hash(hash, primitive);
  for (const Tensor& input : inputs) mix_hash(hash, layout_of(input));
  if (destination != nullptr) mix_hash(hash, *destination);

  for (auto found = cache.entries.find(hash); found != cache.entries.end() && found->first == hash;
       ++found) {
    if (found->second.is_for(backend, primitive, inputs, destination)) return found->second;
  }
  return cache.entries.emplace(hash, PreparedCall(backend, primitive, inputs, destination))->second;
}

}  // namespace tensel
