#include "compiler/backward_plan.h"

#include <algorithm>

#include "autodiff/sweep.h"
#include "core/check.h"
#include "ops/apply.h"
#include "tensel/autodiff.h"

namespace tensel {
namespace {

/// Takes every buffer of the forward pass that it meets, captured ones too, as one more argument.
class BackwardTracer final : public FunctionTracer {
 public:
  explicit BackwardTracer(FunctionTracer& forward) : FunctionTracer({}), forward_(forward) {}

  Tensor add_argument(Backend& backend, const Layout& layout) {
    return add_parameter({&backend, layout}, recording().arguments.emplace_back());
  }

  /// The forward buffer behind each argument after the gradients.
  const std::vector<BufferId>& saved() const { return saved_; }

  void on_use(const Tensor& /*tensor*/) override {}
  Tensor& on_grad_access(const Tensor& /*tensor*/, bool /*is_write*/) override {
    fail<TraceError>(
        "backward: inside a compiled function, a custom gradient cannot read or set a grad; use "
        "grad()");
  }

 private:
  BufferId capture(const std::shared_ptr<Storage>& storage) override {
    saved_.push_back(forward_.buffer_of(storage));
    kept_.push_back(storage);
    add_argument(*storage->backend,
                 contiguous_layout(uint8, {static_cast<int64_t>(storage->bytes)}));
    return recording().arguments.back().buffer;
  }

  FunctionTracer& forward_;
  std::vector<BufferId> saved_;
  /// Storages are known by their address, which must not be reused during the trace.
  std::vector<std::shared_ptr<Storage>> kept_;
};

}  // namespace

std::shared_ptr<const BackwardPlan> BackwardPlan::trace(FunctionTracer& forward,
                                                        std::span<const Tensor> outputs,
                                                        const Arenas& arenas, bool optimizes) {
  auto backward = std::make_shared<BackwardPlan>();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].defined() || !outputs[i].requires_grad() ||
        reaches_freed_record({history_of(outputs[i]), {}}))
      continue;
    const Layout& layout = layout_of(outputs[i]);
    backward->outputs_.push_back(i);
    backward->gradient_layouts_.push_back(
        dense_layout(layout.dtype, layout.shape, memory_order(layout)));
  }
  if (backward->outputs_.empty()) return nullptr;
  try {
    backward->trace_sweep(forward, outputs, arenas, optimizes);
  } catch (const MemoryError&) {
    throw;
  } catch (const Error&) {
    backward->failure_ = std::current_exception();
  }
  return backward->sources_.empty() ? nullptr : backward;
}

void BackwardPlan::trace_sweep(FunctionTracer& forward, std::span<const Tensor> outputs,
                               const Arenas& arenas, bool optimizes) {
  std::vector<Edge> targets;
  for (auto& [source, edge] : forward.sources()) {
    // Two handles with one history would each get the whole gradient.
    const auto is_same = [&edge = edge](const Edge& other) {
      return other.record == edge.record && other.output == edge.output;
    };
    if (std::ranges::any_of(targets, is_same)) continue;
    sources_.push_back(std::move(source));
    targets.push_back(std::move(edge));
  }

  BackwardTracer tracer(forward);
  {
    std::vector<Seed> seeds;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Tensor& output = outputs[outputs_[i]];
      seeds.push_back(
          {history_of(output), tracer.add_argument(backend_of(output), gradient_layouts_[i])});
    }
    const TraceScope scope(tracer);
    const std::vector<Tensor> gradients =
        gradients_at(seeds, targets, {.retain_graph = true, .stops_at_targets = true});
    // A source that gets no gradient is none.
    std::vector<FunctionTracer::Source> reached;
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].defined()) continue;
      tracer.add_result(gradients[i]);
      reached.push_back(sources_[i]);
    }
    sources_ = std::move(reached);
  }
  if (sources_.empty()) return;
  tracer.finish();
  require<TraceError>(tracer.obstacle().empty(),
                      "backward: the gradient of a compiled function cannot be compiled: {}",
                      tracer.obstacle());

  for (size_t i = 0; i < tracer.saved().size(); ++i) {
    forward.add_result(tracer.saved()[i]);
    is_saved_checked_.push_back(
        !tracer.is_written(tracer.recording().arguments[outputs_.size() + i].buffer));
  }
  plan_ = std::make_unique<BoundPlan>(std::move(tracer.recording()), std::move(tracer.graph()),
                                      arenas, optimizes, false);
}

void BackwardPlan::attach(std::span<const Tensor> arguments, std::vector<Tensor>& results) const {
  std::vector<Tensor> inputs;
  for (const FunctionTracer::Source& source : sources_)
    inputs.push_back(source.captured.defined() ? source.captured : arguments[source.argument]);
  std::vector<Tensor> outputs;
  for (const size_t index : outputs_) outputs.push_back(results[index]);

  const std::shared_ptr<Record> record = attach_record(inputs, outputs);
  record->function_name = "a compiled function";
  record->function = [self = shared_from_this()](const BackwardStep& step) { self->run(step); };
  const size_t output_count = results.size() - saved_count();
  for (size_t i = output_count; i < results.size(); ++i)
    record->saved.push_back(save_tensor(results[i], *record));
  results.resize(output_count);
}

void BackwardPlan::run(const BackwardStep& step) const {
  if (failure_) std::rethrow_exception(failure_);
  require<GradientError>(!is_grad_enabled(),
                         "backward: create_graph cannot go through a compiled function; take the "
                         "first derivative inside it");
  require<TraceError>(!is_tracing(),
                      "backward: inside a compiled function it cannot go through a compiled call "
                      "that was made outside");
  std::vector<Tensor> arguments;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor gradient = step.grad_or_zeros(i);
    const Layout& wanted = gradient_layouts_[i];
    arguments.push_back(same_placement(layout_of(gradient), wanted)
                            ? gradient
                            : call(prim::Relayout{memory_order(wanted)}, gradient));
  }
  for (size_t i = 0; i < saved_count(); ++i) {
    arguments.push_back(is_saved_checked_[i] || step.record->is_freed
                            ? step.saved(i)
                            : step.record->saved[i].value);
  }
  std::vector<Tensor> gradients;
  plan_->run(arguments, sources_.size(), gradients);
  std::ranges::move(gradients, step.results.begin());
}

}  // namespace tensel
