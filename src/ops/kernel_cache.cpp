#include "ops/kernel_cache.h"

#include <algorithm>
#include <unordered_map>

#include "core/runtime.h"
#include "ops/tensor_impl.h"
#include "primitives/shape_rules.h"

namespace tensel {
namespace {

constexpr size_t kMaxEntries = 2048;

struct Entry {
  const Backend* backend;
  Primitive primitive;
  std::vector<Layout> inputs;
  bool has_destination;
  PreparedCall call;
};

struct Cache {
  uint64_t epoch = 0;
  std::unordered_multimap<uint64_t, Entry> entries;
};

// Destructors of static objects may run operations after the main thread's locals are gone. They
// then find no cache and start another, which the end of the process frees.
constinit thread_local Cache* thread_cache = nullptr;

Cache& this_thread_cache() {
  if (thread_cache == nullptr) {
    thread_local const struct Cleanup {
      ~Cleanup() { delete std::exchange(thread_cache, nullptr); }
    } cleanup;
    thread_cache = new Cache;
  }
  return *thread_cache;
}

std::vector<Layout> layouts_of(std::span<const Tensor> tensors) {
  std::vector<Layout> layouts;
  layouts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) layouts.push_back(layout_of(tensor));
  return layouts;
}

}  // namespace

PreparedCall prepare_call(Backend& backend, const Primitive& primitive,
                          std::span<const Tensor> inputs, const Layout* destination,
                          bool wants_kernel) {
  const std::vector<Layout> layouts = layouts_of(inputs);
  PreparedCall call;
  call.outputs =
      destination != nullptr ? std::vector{*destination} : infer_outputs(primitive, layouts);
  call.is_supported = backend.supports(primitive, layouts);
  const bool has_work =
      std::ranges::any_of(call.outputs, [](const Layout& out) { return out.numel() > 0; });
  if (wants_kernel && call.is_supported && has_work) {
    const KernelRequest request{primitive, layouts, call.outputs};
    call.kernel = backend.prepare(request);
    call.scratch_bytes = call.kernel->scratch_bytes();
    call.nanoseconds = expected_nanoseconds(request);
  }
  return call;
}

const PreparedCall& cached_call(Backend& backend, const Primitive& primitive,
                                std::span<const Tensor> inputs, const Layout* destination) {
  Cache& cache = this_thread_cache();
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
    const Entry& entry = found->second;
    if (entry.backend == &backend && entry.has_destination == (destination != nullptr) &&
        (destination == nullptr || entry.call.outputs[0] == *destination) &&
        std::ranges::equal(entry.inputs, inputs, {}, {}, layout_of) &&
        same_primitive(entry.primitive, primitive)) {
      return entry.call;
    }
  }
  Entry entry{&backend, primitive, layouts_of(inputs), destination != nullptr,
              prepare_call(backend, primitive, inputs, destination, true)};
  return cache.entries.emplace(hash, std::move(entry))->second.call;
}

}  // namespace tensel
