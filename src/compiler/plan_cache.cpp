#include <algorithm>
#include <exception>
#include <mutex>

#include "compiler/backward_plan.h"
#include "compiler/bound_plan.h"
#include "compiler/function_tracer.h"
#include "core/check.h"
#include "tensel/compile.h"

namespace tensel {
namespace {

/// What is known of one signature.
struct Entry {
  /// Null if the last trace could not be used again.
  std::unique_ptr<const BoundPlan> plan;
  std::shared_ptr<const BackwardPlan> backward;
  int64_t tag = 0;

  /// With no plan: the signature, why, and how many traces in a row have ended so.
  Recording signature;
  std::string obstacle;
  int failures = 0;

  bool matches(std::span<const Tensor> inputs) const {
    return plan ? plan->recording().matches(inputs) : signature.matches_signature(inputs);
  }
};

/// State that is made on the first calls settles; a function that never does runs eagerly.
constexpr int kMaxFailures = 3;

void run_plan(const BoundPlan& plan, const BackwardPlan* backward, std::span<const Tensor> inputs,
              std::vector<Tensor>& outputs, const std::vector<Binding>* survivors) {
  plan.run(inputs,
           plan.recording().output_count + (backward != nullptr ? backward->saved_count() : 0),
           outputs, survivors);
  if (backward != nullptr) backward->attach(inputs, outputs);
}

/// Weights that a plan only reads are packed once, unless writes to them could go unseen.
void mark_stable_buffers(FunctionTracer& tracer) {
  for (const Binding& binding : tracer.captured()) {
    if (tracer.is_written(binding.buffer) || binding.storage->is_exposed) continue;
    tracer.graph().buffers[binding.buffer].is_stable = true;
    tracer.recording().stable.push_back(binding.storage.get());
  }
}

constinit thread_local std::vector<Tensor>* spare_results = nullptr;

}  // namespace

struct PlanCache::State {
  CompileOptions options;
  std::mutex mutex;
  /// The most recently used comes first.
  std::vector<std::shared_ptr<const Entry>> entries;
  int64_t trace_count = 0;

  std::shared_ptr<const Entry> find(std::span<const Tensor> inputs) {
    const std::lock_guard lock(mutex);
    const auto found =
        std::ranges::find_if(entries, [&](const auto& entry) { return entry->matches(inputs); });
    if (found == entries.end()) return nullptr;
    std::rotate(entries.begin(), found, found + 1);
    return entries.front();
  }

  void insert(std::shared_ptr<const Entry> entry, const std::shared_ptr<const Entry>& replaced) {
    // Freed after the lock is released, since that may run a user's deleters.
    std::shared_ptr<const Entry> evicted;
    const std::lock_guard lock(mutex);
    std::erase(entries, replaced);
    entries.insert(entries.begin(), std::move(entry));
    ++trace_count;
    if (entries.size() <= options.max_plans) return;
    evicted = std::move(entries.back());
    entries.pop_back();
  }

  int64_t trace_and_run(Body body, std::span<const Tensor> inputs, std::vector<Tensor>& outputs,
                        const std::shared_ptr<const Entry>& earlier) {
    auto entry = std::make_shared<Entry>();
    FunctionTracer tracer(inputs);
    std::exception_ptr failure;
    try {
      std::vector<Tensor> traced;
      {
        const TraceScope scope(tracer);
        entry->tag = body(tracer.placeholders(), traced);
      }
      for (const Tensor& output : traced) tracer.add_result(output);
      entry->backward = BackwardPlan::trace(tracer, traced, options.optimize);
      tracer.recording().output_count = traced.size();
    } catch (...) {
      failure = std::current_exception();
    }
    const std::vector<Binding> survivors = tracer.finish();
    const bool is_aliased = has_aliasing(tracer.recording(), inputs, true);
    const bool is_reusable = !failure && !is_aliased && tracer.obstacle().empty();
    // Where a gradient follows, the weights are about to change.
    if (is_reusable && entry->backward == nullptr) mark_stable_buffers(tracer);
    auto plan = std::make_unique<BoundPlan>(
        std::move(tracer.recording()), std::move(tracer.graph()), options.optimize && !is_aliased,
        is_reusable && entry->backward == nullptr);
    // What the body did before it failed takes effect, as it would have eagerly.
    run_plan(*plan, entry->backward.get(), inputs, outputs, &survivors);
    if (failure) std::rethrow_exception(failure);

    if (is_reusable) {
      entry->plan = std::move(plan);
    } else {
      entry->backward = nullptr;
      entry->signature = {.grad_mode = plan->recording().grad_mode,
                          .arguments = plan->recording().arguments,
                          .settings = plan->recording().settings};
      entry->obstacle =
          is_aliased ? "it writes to memory that two of its tensors share" : tracer.obstacle();
      entry->failures = earlier != nullptr ? earlier->failures + 1 : 1;
    }
    const int64_t tag = entry->tag;
    insert(std::move(entry), earlier);
    return tag;
  }
};

PlanCache::PlanCache(const CompileOptions& options) : state_(std::make_shared<State>()) {
  require<ValueError>(options.max_plans > 0, "compile: max_plans must be at least 1");
  state_->options = options;
}

int64_t PlanCache::call(Body body, std::span<const Tensor> inputs,
                        std::vector<Tensor>& outputs) const {
  if (is_tracing()) return body(inputs, outputs);
  const std::shared_ptr<const Entry> entry = state_->find(inputs);
  if (entry == nullptr || (entry->plan == nullptr && entry->failures < kMaxFailures))
    return state_->trace_and_run(body, inputs, outputs, entry);
  if (entry->plan == nullptr || has_aliasing(entry->plan->recording(), inputs, false))
    return body(inputs, outputs);
  run_plan(*entry->plan, entry->backward.get(), inputs, outputs, nullptr);
  return entry->tag;
}

Plan PlanCache::plan() const {
  const std::lock_guard lock(state_->mutex);
  require<ValueError>(!state_->entries.empty(),
                      "plan: the function has no plan until it has been called");
  const Entry& entry = *state_->entries.front();
  require<ValueError>(entry.plan != nullptr,
                      "plan: the last call left no plan that can be used again, because {}",
                      entry.obstacle);
  return Plan(entry.plan->executable());
}

int64_t PlanCache::trace_count() const {
  const std::lock_guard lock(state_->mutex);
  return state_->trace_count;
}

detail::ResultBuffer::ResultBuffer() {
  if (spare_results != nullptr) {
    tensors.swap(*spare_results);
    return;
  }
  // After the thread's locals are gone, the pointer stays null and buffers are not reused.
  thread_local struct Spare {
    Spare() { spare_results = &tensors; }
    ~Spare() { spare_results = nullptr; }
    std::vector<Tensor> tensors;
  } spare;
}

detail::ResultBuffer::~ResultBuffer() {
  tensors.clear();
  if (spare_results != nullptr) tensors.swap(*spare_results);
}

}  // namespace tensel
