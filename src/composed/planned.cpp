#include "composed/planned.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/executable.h"
#include "compiler/graph_tracer.h"
#include "core/per_thread.h"
#include "core/runtime.h"
#include "ops/observer.h"
#include "ops/tape.h"
#include "tensel/compile.h"

namespace tensel::composed {
namespace {

bool is_worth_fusing(const Tensor& subject) { return subject.numel() >= int64_t{1} << 14; }

const Tensor& largest(std::span<const Tensor> tensors) {
  return *std::ranges::max_element(tensors, {}, &Tensor::numel);
}

class KeptPlan {
 public:
  KeptPlan(std::span<const Tensor> inputs, Invocation::Body body) {
    GraphTracer tracer;
    {
      const TraceScope scope(tracer);
      std::vector<Tensor> stand_ins;
      for (const Tensor& input : inputs) {
        const ByteRange bytes = extent(layout_of(input));
        auto storage = tracer.add_placeholder(cpu_backend(), bytes.size());
        places_.push_back({storage->buffer, bytes.begin});
        stand_ins.push_back(make_tensor(layout_of(input), std::move(storage), -bytes.begin));
      }
      result_ = tracer.access_of(body(stand_ins));
    }
    Graph& graph = tracer.graph();
    require<Error>(graph.is(result_.buffer, Buffer::Kind::Temporary) && tracer.captured().empty() &&
                       tracer.random_use().buffer < 0,
                   "internal: a planned composition must compute a new tensor from its arguments");
    graph.buffers[result_.buffer].kind = Buffer::Kind::Result;
    // A fused sum takes its terms in another order than that of a small call with no plan.
    const bool optimizes =
        is_worth_fusing(largest(inputs)) || std::ranges::none_of(graph.nodes, [](const Node& node) {
          return std::holds_alternative<prim::Reduce>(node.primitive);
        });
    executable_ = std::make_shared<Executable>(std::move(graph), optimizes);
    workspace_.emplace(*executable_);
  }

  size_t bytes() const { return executable_->own_bytes(); }

  Tensor run(std::span<const Tensor> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorImpl& impl = impl_of(inputs[i]);
      workspace_->bind(places_[i].buffer, *impl.storage, impl.offset + places_[i].begin);
    }
    auto storage =
        allocate_storage(cpu_backend(), executable_->graph().buffers[result_.buffer].bytes);
    workspace_->bind(result_.buffer, *storage);
    Arena arena;
    executable_->run(*workspace_, arena, {});
    return make_tensor(result_.layout, std::move(storage), result_.offset);
  }

 private:
  /// An input's buffer, and where that begins as seen from its first element.
  struct Place {
    BufferId buffer;
    int64_t begin;
  };

  std::vector<Place> places_;
  Access result_;
  std::shared_ptr<const Executable> executable_;
  std::optional<Executable::Workspace> workspace_;
};

struct KeptPlans {
  static constexpr size_t kMaxEntries = 1024;
  static constexpr size_t kMaxBytes = size_t{8} << 20;

  struct Hash {
    size_t operator()(const std::vector<int64_t>& key) const {
      uint64_t hash = 0;
      for (const int64_t word : key) mix_hash(hash, static_cast<uint64_t>(word));
      return hash;
    }
  };

  /// Null for a call that has been seen once.
  std::unordered_map<std::vector<int64_t>, std::shared_ptr<KeptPlan>, Hash> by_key;
  size_t bytes = 0;
  uint64_t epoch = 0;
};

/// A kept plan could outlive a user's backend.
bool may_keep_plan(std::span<const Tensor> inputs) {
  return current_tracer() == nullptr && current_observer() == nullptr && !needs_record(inputs) &&
         std::ranges::all_of(inputs, [](const Tensor& input) {
           const Storage& storage = *impl_of(input).storage;
           return storage.backend == &cpu_backend() && storage.data != nullptr && input.numel() > 0;
         });
}

}  // namespace

Tensor fused_over(const Tensor& subject, FunctionRef<Tensor()> body) {
  if (!is_worth_fusing(subject)) return body();
  Tensor result;
  fuse([&] { result = body(); });
  return result;
}

Invocation::Invocation(const void* function) {
  key_.reserve(48);
  inputs_.reserve(4);
  add(function);
}

void Invocation::add(const Tensor& input) {
  add(input.defined());
  if (!input.defined()) return;
  const Layout& layout = layout_of(input);
  add(layout.dtype);
  add(layout.shape);
  key_.append_range(layout.strides);
  inputs_.push_back(input);
}

void Invocation::add(const Dims& list) {
  add(list.size());
  key_.append_range(list);
}

const Tensor& Invocation::substitute(const Tensor& argument, std::span<const Tensor>& inputs) {
  return argument.defined() ? std::exchange(inputs, inputs.subspan(1))[0] : argument;
}

std::vector<Tensor> Invocation::substitute(const std::vector<Tensor>& argument,
                                           std::span<const Tensor>& inputs) {
  std::vector<Tensor> result = argument;
  for (Tensor& item : result) item = substitute(item, inputs);
  return result;
}

Tensor Invocation::run(Body body) const {
  const auto unplanned = [&] {
    return fused_over(largest(inputs_), [&] { return body(inputs_); });
  };
  if (inputs_.empty()) return body(inputs_);
  if (!may_keep_plan(inputs_)) return unplanned();

  auto& kept = per_thread<KeptPlans>();
  if (kept.epoch != kernel_epoch() || kept.by_key.size() > KeptPlans::kMaxEntries ||
      kept.bytes > KeptPlans::kMaxBytes)
    kept = {.epoch = kernel_epoch()};
  const auto [place, is_new] = kept.by_key.try_emplace(key_);
  // A hook that runs inside a plan may call the same composition.
  if (is_new || place->second.use_count() > 1) return unplanned();
  std::shared_ptr<KeptPlan> plan = place->second;
  if (plan == nullptr) {
    plan = std::make_shared<KeptPlan>(inputs_, body);
    kept.bytes += plan->bytes();
    kept.by_key[key_] = plan;
  }
  return plan->run(inputs_);
}

}  // namespace tensel::composed
