#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <list>

#include "compiler/backward_plan.h"
#include "compiler/bound_plan.h"
#include "compiler/function_tracer.h"
#include "core/check.h"
#include "core/locks.h"
#include "core/published.h"
#include "tensel/compile.h"

namespace tensel {

/// What is known of one signature.
struct PlanEntry {
  /// Null if the last trace could not be used again.
  std::unique_ptr<const BoundPlan> plan;
  std::shared_ptr<const BackwardPlan> backward;
  int64_t tag = 0;

  /// With no plan: the signature, why, and how many traces in a row have ended so.
  Recording signature;
  std::string obstacle;
  int failures = 0;

  /// When it last took over from another entry as the one in use.
  mutable std::atomic<uint64_t> last_use = 0;
  /// False while its plans keep nothing from one call to the next.
  mutable std::atomic<bool> is_awake = true;
  /// Of the arguments' shapes. It spares a search most calls of `matches`.
  uint64_t hash = 0;
  /// Roughly what it holds at rest.
  size_t bytes = 0;

  void for_each_plan(const auto& visit) const {
    if (plan != nullptr) visit(*plan);
    if (backward != nullptr && backward->plan() != nullptr) visit(*backward->plan());
  }

  bool matches(std::span<const Tensor> inputs) const {
    return plan ? plan->recording().matches(inputs) : signature.matches_signature(inputs);
  }
};

using PlanEntries = std::vector<std::shared_ptr<const PlanEntry>>;

/// The entries of a cache at one time.
struct PlanTable {
  PlanTable() = default;
  explicit PlanTable(PlanEntries newest_first) : entries(std::move(newest_first)) {}

  PlanEntries entries;
  /// The entry that was used last. A run of calls with one signature writes nothing.
  mutable std::atomic<size_t> recent = 0;
};

namespace {

/// State that is made on the first calls settles; a function that never does runs eagerly.
constexpr int kMaxFailures = 3;
/// The other entries rest, and are kept only while they hold this little together.
constexpr int64_t kMostAwake = 32;
constexpr size_t kMostRestingBytes = size_t{64} << 20;

uint64_t hash_of_shapes(std::span<const Tensor> inputs) {
  uint64_t hash = 0;
  for (const Tensor& input : inputs) {
    if (input.defined()) mix_hash(hash, layout_of(input));
  }
  return hash;
}

/// Sends the entry that was used longest ago to rest, if too many are awake.
void limit_awake(const PlanEntries& entries) {
  const PlanEntry* oldest = nullptr;
  int64_t count = 0;
  for (const auto& entry : entries) {
    if (entry->is_awake && (count++ == 0 || entry->last_use < oldest->last_use))
      oldest = entry.get();
  }
  if (count <= kMostAwake) return;
  oldest->is_awake = false;
  oldest->for_each_plan([](const BoundPlan& plan) { plan.rest(); });
}

size_t resting_bytes(const PlanEntries& entries) {
  size_t bytes = 0;
  for (const auto& entry : entries) bytes += entry->is_awake ? 0 : entry->bytes;
  return bytes;
}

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

/// Vectors that keep their capacity between calls, one for each level of nesting.
struct SpareResults {
  std::array<std::vector<Tensor>, 4> vectors;
  size_t depth = 0;
};
constinit thread_local SpareResults* spare_results = nullptr;

}  // namespace

struct [[gnu::visibility("hidden")]] PlanCache::State {
  CompileOptions options;
  Published<PlanTable> table;
  Arenas arenas = std::make_shared<Lender<Arena>>();
  std::atomic<uint64_t> clock = 0;
  std::atomic<int64_t> trace_count = 0;

  /// Null if no entry matches.
  const std::shared_ptr<const PlanEntry>* find(const PlanTable& in,
                                               std::span<const Tensor> inputs) {
    const size_t recent = in.recent.load(std::memory_order_relaxed);
    if (!in.entries.empty() && in.entries[recent]->matches(inputs)) return &in.entries[recent];
    const uint64_t hash = hash_of_shapes(inputs);
    for (size_t i = 0; i < in.entries.size(); ++i) {
      if (i == recent || in.entries[i]->hash != hash || !in.entries[i]->matches(inputs)) continue;
      in.recent.store(i, std::memory_order_relaxed);
      in.entries[i]->last_use.store(++clock, std::memory_order_relaxed);
      return &in.entries[i];
    }
    return nullptr;
  }

  void insert(const std::shared_ptr<const PlanEntry>& entry,
              const std::shared_ptr<const PlanEntry>& replaced) {
    // Freed after the lock is released, since that may run a user's deleters.
    std::list<PlanTable> retired;
    const std::lock_guard lock(cache_lock(this));
    PlanEntries entries = table.latest().entries;
    std::erase(entries, replaced);
    while (entries.size() == options.max_plans || resting_bytes(entries) > kMostRestingBytes) {
      entries.erase(std::ranges::min_element(
          entries, {}, [](const auto& other) { return other->last_use.load(); }));
    }
    entry->last_use = ++clock;
    entries.insert(entries.begin(), entry);
    retired = table.replace(std::move(entries));
    ++trace_count;
  }

  int64_t trace_and_run(Body body, std::span<const Tensor> inputs, std::vector<Tensor>& outputs,
                        const std::shared_ptr<const PlanEntry>& earlier) {
    auto entry = std::make_shared<PlanEntry>();
    entry->hash = hash_of_shapes(inputs);
    FunctionTracer tracer(inputs);
    std::exception_ptr failure;
    try {
      std::vector<Tensor> traced;
      {
        const TraceScope scope(tracer);
        entry->tag = body(tracer.placeholders(), traced);
      }
      for (const Tensor& output : traced) tracer.add_result(output);
      entry->backward = BackwardPlan::trace(tracer, traced, arenas, options.optimize);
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
        std::move(tracer.recording()), std::move(tracer.graph()), arenas,
        options.optimize && !is_aliased, is_reusable && entry->backward == nullptr);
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
    entry->for_each_plan(
        [&](const BoundPlan& kept) { entry->bytes += kept.executable()->own_bytes(); });
    insert(entry, earlier);
    limit_awake(table.read()->entries);
    return entry->tag;
  }
};

PlanCache::PlanCache(const CompileOptions& options) : state_(std::make_shared<State>()) {
  require<ValueError>(options.max_plans > 0, "compile: max_plans must be at least 1");
  state_->options = options;
}

int64_t PlanCache::call(Body body, std::span<const Tensor> inputs,
                        std::vector<Tensor>& outputs) const {
  if (is_tracing()) return body(inputs, outputs);
  std::shared_ptr<const PlanEntry> entry;
  {
    const auto table = state_->table.read();
    if (const std::shared_ptr<const PlanEntry>* found = state_->find(*table, inputs)) {
      const PlanEntry& known = **found;
      if (known.plan != nullptr && !has_aliasing(known.plan->recording(), inputs, false)) {
        if (!known.is_awake.load(std::memory_order_relaxed)) {
          known.is_awake = true;
          limit_awake(table->entries);
        }
        run_plan(*known.plan, known.backward.get(), inputs, outputs, nullptr);
        return known.tag;
      }
      entry = *found;
    }
  }
  if (entry == nullptr || (entry->plan == nullptr && entry->failures < kMaxFailures))
    return state_->trace_and_run(body, inputs, outputs, entry);
  return body(inputs, outputs);
}

Plan PlanCache::plan() const {
  const auto table = state_->table.read();
  require<ValueError>(!table->entries.empty(),
                      "plan: the function has no plan until it has been called");
  const PlanEntry& entry = *table->entries[table->recent];
  require<ValueError>(entry.plan != nullptr,
                      "plan: the last call left no plan that can be used again, because {}",
                      entry.obstacle);
  return Plan(entry.plan->executable());
}

int64_t PlanCache::trace_count() const { return state_->trace_count; }

detail::ResultBuffer::ResultBuffer() {
  if (spare_results == nullptr) {
    // After the thread's locals are gone, the pointer stays null and buffers are not reused.
    thread_local struct Owner {
      Owner() { spare_results = &spare; }
      ~Owner() { spare_results = nullptr; }
      SpareResults spare;
    } owner;
  }
  SpareResults* spare = spare_results;
  if (spare != nullptr && spare->depth++ < spare->vectors.size())
    tensors.swap(spare->vectors[spare->depth - 1]);
}

detail::ResultBuffer::~ResultBuffer() {
  tensors.clear();
  SpareResults* spare = spare_results;
  if (spare != nullptr && --spare->depth < spare->vectors.size())
    tensors.swap(spare->vectors[spare->depth]);
}

}  // namespace tensel
