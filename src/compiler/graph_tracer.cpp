#include "compiler/graph_tracer.h"

#include <algorithm>

#include "backends/backend.h"
#include "core/check.h"
#include "core/locks.h"

namespace tensel {
namespace {

/// Stands as the tracer of the storages whose own is gone, so that no later one takes them for its.
const Tracer* ended_trace() {
  static const auto* const tracer = new GraphTracer;
  return tracer;
}
TENSEL_CALL_AT_LOAD(ended_trace);

}  // namespace

GraphTracer::~GraphTracer() {
  for (const std::weak_ptr<Storage>& traced : traced_) {
    const std::shared_ptr<Storage> storage = traced.lock();
    if (storage != nullptr && storage->tracer == this) storage->tracer = ended_trace();
  }
}

BufferId GraphTracer::add(const Buffer& buffer) {
  // A trace that ran out of memory is still run, so no step may leave it inconsistent.
  is_written_.resize(graph_.buffers.size() + 1);
  graph_.buffers.push_back(buffer);
  return static_cast<BufferId>(graph_.buffers.size() - 1);
}

std::shared_ptr<Storage> GraphTracer::add_traced(Buffer::Kind kind, Backend& backend,
                                                 size_t bytes) {
  auto storage = std::make_shared<Storage>();
  storage->backend = &backend;
  storage->bytes = bytes;
  storage->tracer = this;
  storage->buffer = add({kind, bytes});
  traced_.push_back(storage);
  return storage;
}

std::shared_ptr<Storage> GraphTracer::add_buffer(Backend& backend, size_t bytes) {
  if (graph_.backend == nullptr) graph_.backend = &backend;
  return add_traced(Buffer::Kind::Temporary, backend, bytes);
}

std::shared_ptr<Storage> GraphTracer::add_placeholder(Backend& backend, size_t bytes) {
  return add_traced(Buffer::Kind::External, backend, bytes);
}

BufferId GraphTracer::add_constant(const std::shared_ptr<Storage>& storage) {
  const Buffer constant{Buffer::Kind::Constant, storage->bytes, true, storage};
  uint64_t bits = 0;
  if (storage->bytes > sizeof(bits) || storage->bytes == 0)
    return known_[storage.get()] = add(constant);
  storage->backend->download(storage->data, &bits, storage->bytes);
  const auto found = numbers_.find({storage->bytes, bits});
  if (found != numbers_.end()) return found->second;
  return numbers_[{storage->bytes, bits}] = add(constant);
}

BufferId GraphTracer::capture(const std::shared_ptr<Storage>& storage) {
  require_value(*storage);
  captured_.push_back({add({Buffer::Kind::External, storage->bytes}), storage});
  return captured_.back().buffer;
}

BufferId GraphTracer::buffer_of(const std::shared_ptr<Storage>& storage) {
  if (storage->tracer == this) return storage->buffer;
  if (const auto found = known_.find(storage.get()); found != known_.end()) return found->second;
  if (storage->is_constant) return add_constant(storage);
  const BufferId buffer = capture(storage);
  known_.emplace(storage.get(), buffer);
  return buffer;
}

Access GraphTracer::access_of(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  on_use(tensor);
  return {buffer_of(impl.storage), impl.offset, impl.layout};
}

void GraphTracer::add_node(const Primitive& primitive, std::span<const Tensor> inputs,
                           std::span<const Tensor> outputs) {
  if (std::ranges::all_of(outputs, [](const Tensor& output) { return output.numel() == 0; }))
    return;
  Backend& backend = backend_of(outputs[0]);
  if (graph_.backend == nullptr) graph_.backend = &backend;
  require<TraceError>(graph_.backend == &backend,
                      "compile: a plan runs on one device, got {} and {}", graph_.backend->name(),
                      backend.name());
  Node node{primitive, {}, {}};
  node.inputs.reserve(inputs.size());
  for (const Tensor& input : inputs) node.inputs.push_back(access_of(input));
  for (const Tensor& output : outputs) node.outputs.push_back(access_of(output));
  for (const Access& output : node.outputs) is_written_[output.buffer] = true;
  if (graph_.nodes.empty()) graph_.nodes.reserve(64);
  graph_.nodes.push_back(std::move(node));
}

RandomUse GraphTracer::random_use() {
  const auto& [state, draws, is_set] = generator();
  return {state.defined() ? state.impl()->storage->buffer : -1, draws, is_set};
}

bool GraphTracer::is_external(const Storage& storage) const {
  return storage.tracer == this ? graph_.is(storage.buffer, Buffer::Kind::External)
                                : !storage.is_constant;
}

bool GraphTracer::allows_host_read(const Storage& storage) const {
  const auto found = known_.find(&storage);
  return storage.tracer == nullptr && (found == known_.end() || !is_written_[found->second]);
}

std::vector<Binding> GraphTracer::materialize_survivors(bool zeroes) {
  std::vector<Binding> survivors;
  for (const std::weak_ptr<Storage>& traced : traced_) {
    const std::shared_ptr<Storage> storage = traced.lock();
    if (storage == nullptr || graph_.is(storage->buffer, Buffer::Kind::External)) continue;
    storage->memory = Memory(storage->backend->allocator(), storage->bytes);
    storage->data = storage->memory.data();
    graph_.buffers[storage->buffer].kind = Buffer::Kind::Result;
    survivors.push_back({storage->buffer, storage});
  }
  for (const Binding& survivor : survivors) {
    Storage& storage = *survivor.storage;
    storage.tracer = nullptr;
    if (zeroes && storage.bytes > 0)
      storage.backend->upload(std::vector<std::byte>(storage.bytes).data(), storage.data,
                              storage.bytes);
  }
  if (graph_.backend == nullptr) graph_.backend = &cpu_backend();
  return survivors;
}

bool has_write_conflict(std::vector<AddressRange> ranges) {
  std::ranges::sort(ranges, {}, [](const AddressRange& range) { return range.bytes.begin; });
  int64_t end = INT64_MIN;
  int64_t written_end = INT64_MIN;
  for (const AddressRange& range : ranges) {
    if (range.bytes.size() == 0) continue;
    if (range.bytes.begin < (range.is_written ? end : written_end)) return true;
    end = std::max(end, range.bytes.end);
    if (range.is_written) written_end = std::max(written_end, range.bytes.end);
  }
  return false;
}

}  // namespace tensel
