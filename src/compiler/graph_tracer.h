#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "compiler/random_use.h"
#include "ops/tracer.h"
#include "primitives/graph.h"

namespace tensel {

/// A buffer of a graph and the real storage that it stands for.
struct Binding {
  BufferId buffer;
  std::shared_ptr<Storage> storage;
};

/// Turns traced operations into a Graph.
class GraphTracer : public Tracer {
 public:
  GraphTracer() = default;
  /// Tensors that outlive a trace that never ran keep throwing TraceError when they are used.
  ~GraphTracer() override;
  GraphTracer(const GraphTracer&) = delete;
  GraphTracer& operator=(const GraphTracer&) = delete;

  std::shared_ptr<Storage> add_buffer(Backend& backend, size_t bytes) override;
  std::shared_ptr<Storage> add_placeholder(Backend& backend, size_t bytes) override;
  void add_node(const Primitive& primitive, std::span<const Tensor> inputs,
                std::span<const Tensor> outputs) override;
  bool is_external(const Storage& storage) const override;
  bool allows_host_read(const Storage& storage) const override;

  Access access_of(const Tensor& tensor);
  BufferId buffer_of(const std::shared_ptr<Storage>& storage);

  Graph& graph() { return graph_; }
  /// The real tensors that the trace has used, other than constants.
  const std::vector<Binding>& captured() const { return captured_; }
  bool is_written(BufferId buffer) const { return is_written_[buffer]; }
  RandomUse random_use();

  /// Gives memory to each temporary that a tensor still refers to, and makes it a result. `zeroes`
  /// keeps state that was made in the trace defined if the run then fails.
  std::vector<Binding> materialize_survivors(bool zeroes);

 protected:
  BufferId add(const Buffer& buffer);
  /// Makes the buffer for a storage that is neither of this trace nor a constant.
  virtual BufferId capture(const std::shared_ptr<Storage>& storage);

 private:
  std::shared_ptr<Storage> add_traced(Buffer::Kind kind, Backend& backend, size_t bytes);
  BufferId add_constant(const std::shared_ptr<Storage>& storage);

  Graph graph_;
  std::vector<bool> is_written_;
  std::vector<std::weak_ptr<Storage>> traced_;
  std::vector<Binding> captured_;
  std::unordered_map<const Storage*, BufferId> known_;
  /// Numbers, by their size and bits, so that equal ones are one buffer.
  std::map<std::pair<size_t, uint64_t>, BufferId> numbers_;
};

/// True if memory that is written, among these ranges of addresses, overlaps another range.
struct AddressRange {
  ByteRange bytes;
  bool is_written;
};
bool has_write_conflict(std::vector<AddressRange> ranges);

inline ByteRange addresses_of(const Storage& storage) {
  return ByteRange{0, static_cast<int64_t>(storage.bytes)}.shifted(
      reinterpret_cast<intptr_t>(storage.data));
}

}  // namespace tensel
