// `fuse`, and the products with a post-operation that are built on it.

#include <algorithm>
#include <cstring>
#include <exception>
#include <unordered_map>

#include "compiler/executable.h"
#include "compiler/graph_tracer.h"
#include "core/locks.h"
#include "core/runtime.h"
#include "ops/matmul.h"
#include "tensel/compile.h"

namespace tensel {
namespace {

bool same_buffer(const Buffer& a, const Buffer& b) {
  return a.kind == b.kind && a.bytes == b.bytes &&
         (a.constant == nullptr || a.bytes == 0 ||
          std::memcmp(a.constant->data, b.constant->data, a.bytes) == 0);
}

bool same_node(const Node& a, const Node& b) {
  return a.inputs == b.inputs && a.outputs == b.outputs && same_primitive(a.primitive, b.primitive);
}

/// Keeps the executables of recent graphs, so that a repeated call only traces and compares.
class ExecutableCache {
 public:
  std::shared_ptr<const Executable> get(Graph graph) {
    if (!is_worth_keeping(graph)) return std::make_shared<Executable>(std::move(graph), true);
    uint64_t hash = kernel_epoch();
    for (const Node& node : graph.nodes) mix_hash(hash, node);
    for (const Buffer& buffer : graph.buffers) {
      mix_hash(hash, static_cast<uint64_t>(buffer.kind));
      for (size_t i = 0; buffer.constant != nullptr && i < buffer.bytes; ++i)
        mix_hash(hash, static_cast<uint64_t>(buffer.constant->data[i]));
    }
    {
      const std::lock_guard lock(cache_lock(this));
      const auto found = entries_.find(hash);
      if (found != entries_.end() && found->second.epoch == kernel_epoch() &&
          std::ranges::equal(found->second.graph.buffers, graph.buffers, same_buffer) &&
          std::ranges::equal(found->second.graph.nodes, graph.nodes, same_node)) {
        return found->second.executable;
      }
    }
    auto executable = std::make_shared<Executable>(graph, true);
    if (!is_worth_keeping(executable->graph())) return executable;
    const std::lock_guard lock(cache_lock(this));
    node_count_ += graph.nodes.size();
    if (node_count_ > kMaxNodes) {
      entries_.clear();
      node_count_ = graph.nodes.size();
    }
    entries_[hash] = {kernel_epoch(), std::move(graph), executable};
    return executable;
  }

 private:
  static constexpr size_t kMaxNodes = 8192;
  static constexpr size_t kLargestConstant = 8192;

  struct Entry {
    uint64_t epoch;
    Graph graph;
    std::shared_ptr<const Executable> executable;
  };

  /// The cache holds neither a user's function nor much memory.
  static bool is_worth_keeping(const Graph& graph) {
    return graph.backend == &cpu_backend() &&
           std::ranges::none_of(graph.nodes,
                                [](const Node& node) { return calls_user(node.primitive); }) &&
           std::ranges::none_of(graph.buffers, [](const Buffer& buffer) {
             return buffer.constant != nullptr && buffer.bytes > kLargestConstant;
           });
  }

  std::unordered_map<uint64_t, Entry> entries_;
  size_t node_count_ = 0;
};

ExecutableCache& executable_cache() {
  static auto* const cache = new ExecutableCache;
  return *cache;
}
TENSEL_CALL_AT_LOAD(executable_cache);

void run_traced(GraphTracer& tracer) {
  const std::vector<Binding> survivors = tracer.materialize_survivors(false);
  if (tracer.graph().nodes.empty()) return;
  std::vector<AddressRange> ranges;
  for (const Binding& binding : tracer.captured())
    ranges.push_back({addresses_of(*binding.storage), tracer.is_written(binding.buffer)});
  const std::shared_ptr<const Executable> executable =
      has_write_conflict(std::move(ranges))
          ? std::make_shared<Executable>(std::move(tracer.graph()), false)
          : executable_cache().get(std::move(tracer.graph()));
  Executable::Workspace workspace(*executable);
  for (const std::vector<Binding>* bindings : {&tracer.captured(), &survivors}) {
    for (const Binding& binding : *bindings) workspace.bind(binding.buffer, *binding.storage);
  }
  Arena arena;
  executable->run(workspace, arena, tracer.random_use());
}

}  // namespace

void fuse(FunctionRef<void()> body) {
  if (is_tracing()) return body();
  GraphTracer tracer;
  std::exception_ptr failure;
  try {
    const TraceScope scope(tracer);
    body();
  } catch (...) {
    failure = std::current_exception();
  }
  // What the body did before it failed takes effect, as it would have without fusion.
  run_traced(tracer);
  if (failure) std::rethrow_exception(failure);
}

Tensor matmul(const Tensor& a, const Tensor& b, FunctionRef<Tensor(Tensor)> post) {
  Tensor result;
  fuse([&] { result = post(matmul(a, b)); });
  return result;
}

const Tensor& matmul_out(const Tensor& out, const Tensor& a, const Tensor& b,
                         FunctionRef<Tensor(Tensor)> post, const MatmulOutOptions& options) {
  fuse([&] { store_product(out, post(matmul(a, b)), options); });
  return out;
}

}  // namespace tensel
