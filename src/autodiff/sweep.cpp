#include "autodiff/sweep.h"

#include <algorithm>
#include <unordered_map>

#include "autodiff/pending_products.h"
#include "autodiff/rules.h"
#include "ops/apply.h"
#include "ops/observer.h"
#include "ops/tracer.h"
#include "tensel/autodiff.h"
#include "tensel/ops/elementwise.h"

namespace tensel {
namespace {

struct Visit {
  const std::shared_ptr<Record>* record = nullptr;
  bool is_target = false;
  /// True if a target lies behind one of the record's inputs.
  bool is_run = false;
  /// The sums so far, one for each output.
  std::vector<Tensor> grads;
  /// For a record with one output: how many short products read that, and their terms so far.
  int64_t short_products = 0;
  PendingProducts pending;

  void add(size_t output, Tensor gradient) {
    if (!gradient.defined()) return;
    grads.resize((*record)->outputs.size());
    grads[output] = grads[output].defined() ? grads[output] + gradient : std::move(gradient);
  }
  void add_pending() {
    if (short_products > 1) add(0, pending.take((*record)->outputs[0]));
  }
};

bool is_transpose(const Record& record) {
  const auto* permute = record.primitive ? std::get_if<prim::Permute>(&*record.primitive) : nullptr;
  return permute != nullptr && permute->order == Dims{1, 0};
}

/// The matrix behind an operand of a product.
struct Source {
  /// Null unless its gradient could wait for others.
  Visit* visit = nullptr;
  bool is_transposed = false;
};

/// The records behind some seeds.
class Reachable {
 public:
  /// Goes no further than the records for which `stops` holds.
  Reachable(std::span<const Seed> seeds, FunctionRef<bool(const Record&)> stops) {
    for (const Seed& seed : seeds) add(seed.edge);
    for (size_t next = 0; next < order_.size(); ++next) {
      const Record& record = **order_[next]->record;
      if (stops(record)) continue;
      for (const Edge& edge : record.edges) add(edge);
    }
    std::ranges::sort(order_, {}, [](const Visit* visit) { return (*visit->record)->sequence; });
  }

  /// Each record comes after those that it depends on.
  const std::vector<Visit*>& order() const { return order_; }

  Visit* find(const Edge& edge) {
    const auto found = visits_.find(edge.record.get());
    return found == visits_.end() ? nullptr : &found->second;
  }

  bool needs_gradient(const Edge& edge) {
    const Visit* visit = find(edge);
    return visit != nullptr && (visit->is_target || visit->is_run);
  }

  void accumulate(const Edge& edge, Tensor gradient) {
    if (needs_gradient(edge)) find(edge)->add(edge.output, std::move(gradient));
  }

  /// Adds the gradient of a slice to that part of the sum so far, where its rule would first pad it
  /// to the whole. False, with nothing done, for another record or if there is no sum yet.
  bool accumulate_slice(const Record& record, const Tensor& gradient) {
    const auto* slice = record.primitive ? std::get_if<prim::Slice>(&*record.primitive) : nullptr;
    if (slice == nullptr || is_grad_enabled() || current_observer() != nullptr) return false;
    const Edge& edge = record.edges[0];
    std::vector<Tensor>& sums = find(edge)->grads;
    if (sums.empty() || !sums[edge.output].defined()) return false;
    Tensor& sum = sums[edge.output];
    if (!is_unshared(sum)) sum = sum.clone();
    call(*slice, sum).add_(gradient);
    return true;
  }

  Source source_of(const Record& record, size_t operand) {
    if (!PendingProducts::suits(record, operand) || !needs_gradient(record.edges[operand]))
      return {};
    Source source{find(record.edges[operand])};
    const Record& view = **source.visit->record;
    if (is_transpose(view) && !source.visit->is_target) source = {find(view.edges[0]), true};
    return (*source.visit->record)->outputs.size() == 1 ? source : Source{};
  }

 private:
  void add(const Edge& edge) {
    if (!edge) return;
    const auto [place, is_new] = visits_.try_emplace(edge.record.get());
    if (!is_new) return;
    place->second.record = &edge.record;
    order_.push_back(&place->second);
  }

  std::unordered_map<const Record*, Visit> visits_;
  std::vector<Visit*> order_;
};

void run_record(Visit& visit, Reachable& graph, bool retains) {
  Record& record = **visit.record;
  std::vector<bool> needs;
  for (const Edge& edge : record.edges) needs.push_back(graph.needs_gradient(edge));
  std::vector<Tensor> results(record.edges.size());
  const BackwardStep step{*visit.record, visit.grads, needs, results};
  for (size_t i = 0; i < needs.size(); ++i) {
    const auto [source, is_transposed] = graph.source_of(record, i);
    if (source == nullptr || source->short_products == 1) continue;
    needs[i] = false;
    source->pending.add(step, i, is_transposed);
    if (source->pending.is_full()) source->add_pending();
  }
  if (!graph.accumulate_slice(record, visit.grads[0]))
    record.primitive ? apply_rule(*record.primitive, step) : record.function(step);

  if (!visit.is_target) visit.grads = {};
  if (!retains && !record.saved.empty()) {
    record.saved.clear();
    record.is_freed = true;
  }
  for (size_t i = 0; i < results.size(); ++i)
    graph.accumulate(record.edges[i], std::move(results[i]));
}

}  // namespace

std::vector<Tensor> gradients_at(std::span<const Seed> seeds, std::span<const Edge> targets,
                                 const SweepOptions& options) {
  std::vector<const Record*> boundary;
  uint64_t oldest = UINT64_MAX;
  for (const Edge& target : targets) {
    if (!target) continue;
    oldest = std::min(oldest, target.record->sequence);
    if (options.stops_at_targets) boundary.push_back(target.record.get());
  }
  std::ranges::sort(boundary);
  const auto stops = [&](const Record& record) {
    return record.sequence <= oldest || std::ranges::binary_search(boundary, &record);
  };

  Reachable graph(seeds, stops);
  for (const Edge& target : targets) {
    if (Visit* visit = graph.find(target)) visit->is_target = true;
  }
  for (Visit* visit : graph.order()) {
    const Record& record = **visit->record;
    visit->is_run = !stops(record) && std::ranges::any_of(record.edges, [&](const Edge& edge) {
      return graph.needs_gradient(edge);
    });
    for (size_t i = 0; visit->is_run && i < record.edges.size(); ++i) {
      if (Visit* source = graph.source_of(record, i).visit) ++source->short_products;
    }
  }

  const GradMode mode(options.create_graph);
  for (const Seed& seed : seeds) graph.accumulate(seed.edge, seed.gradient);
  for (auto visit = graph.order().rbegin(); visit != graph.order().rend(); ++visit) {
    (*visit)->add_pending();
    if ((*visit)->is_run && !(*visit)->grads.empty())
      run_record(**visit, graph, options.retain_graph || options.create_graph);
  }

  std::vector<Tensor> gradients;
  gradients.reserve(targets.size());
  for (const Edge& target : targets) {
    const Visit* visit = graph.find(target);
    gradients.push_back(visit != nullptr && !visit->grads.empty() ? visit->grads[target.output]
                                                                  : Tensor());
  }
  return gradients;
}

bool is_unshared(const Tensor& gradient) {
  const TensorImpl& impl = impl_of(gradient);
  const Storage& storage = *impl.storage;
  const Tracer* tracer = current_tracer();
  return gradient.impl().use_count() == 1 && impl.storage.use_count() == 1 &&
         gradient.is_writable() && !storage.is_exposed &&
         (tracer == nullptr || !tracer->is_external(storage)) && is_dense(impl.layout) &&
         storage.bytes == static_cast<size_t>(gradient.numel() * impl.layout.element_bytes());
}

bool reaches_freed_record(const Seed& seed) {
  const Reachable graph(std::span(&seed, 1), [](const Record& record) { return record.is_freed; });
  return std::ranges::any_of(graph.order(),
                             [](const Visit* visit) { return (*visit->record)->is_freed; });
}

std::vector<Edge> reachable_leaves(std::span<const Seed> seeds) {
  const Reachable graph(seeds, [](const Record&) { return false; });
  std::vector<Edge> leaves;
  for (const Visit* visit : graph.order()) {
    if ((*visit->record)->is_leaf()) leaves.push_back({*visit->record, 0});
  }
  return leaves;
}

}  // namespace tensel
