#include "onnx/source.h"

#include <algorithm>
#include <unordered_set>

#include "core/locks.h"
#include "formats/file.h"
#include "onnx/passes.h"
#include "onnx/signature.h"
#include "tensel/autodiff.h"

namespace tensel::onnx {
namespace {

/// Enough for every length of a sentence.
constexpr size_t kMaxPlans = 512;

bool is_one_region(const Program& program) {
  const std::vector<Region>& regions = program.main.regions;
  if (regions.size() != 1) return regions.empty();
  const auto decides = [&](Slot slot) { return program.slots[slot].decides; };
  return regions[0].plans != nullptr && std::ranges::none_of(regions[0].inputs, decides);
}

bool is_plain_tensor(const ValueInfo& info) { return !info.is_sequence && !info.is_optional; }

Model load_bytes(std::string_view bytes, const std::optional<std::string>& path,
                 const LoadOptions& options) {
  const Untraced untraced;
  return Model(std::make_shared<Model::Source>(wire::read(bytes, path), options));
}

}  // namespace

Model::Source::Source(wire::File loaded, const LoadOptions& options)
    : file(std::move(loaded)), program(lower(file.model, options.outputs)) {
  const wire::Graph& graph = file.model.graph;
  const bool is_whole = options.outputs.empty();
  order_steps(program);
  if (!is_whole) drop_dead_steps(program.main);
  require_support(program, graph);
  drop_dead_steps(program.main);
  find_captures(program.main);
  find_weights(program, file.marks, options.trainable);

  std::unordered_set<Slot> used(program.main.outputs.begin(), program.main.outputs.end());
  for (const Step& step : program.main.steps) {
    for (const Slot slot : step.reads()) used.insert(slot);
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Slot slot = program.main.inputs[i];
    if (!is_whole && !used.contains(slot)) continue;
    const bool has_default = program.slots[slot].is_initializer;
    (has_default ? overridable : inputs)
        .push_back(describe(graph.inputs[i].name, graph.inputs[i].type));
    (has_default ? overridable_slots_ : input_slots_).push_back(slot);
  }
  for (size_t i = 0; i < program.main.outputs.size(); ++i) {
    outputs.push_back(describe(is_whole ? graph.outputs[i].name : options.outputs[i],
                               program.main.output_types[i]));
  }
}

Prepared Model::Source::prepare(const std::vector<size_t>& overridden) const {
  const Untraced untraced;
  const NoGrad no_grad;
  Prepared result{program};
  Program& own = result.program;
  own.main.inputs = input_slots_;
  for (const size_t i : overridden) {
    own.main.inputs.push_back(overridable_slots_[i]);
    own.slots[overridable_slots_[i]].kind = SlotInfo::Kind::Computed;
  }
  fold_constant_steps(own);
  recognize_patterns(own);
  schedule(own);
  if (is_one_region(own) && std::ranges::all_of(inputs, is_plain_tensor) &&
      std::ranges::all_of(outputs, is_plain_tensor))
    result.plans.emplace(CompileOptions{.max_plans = kMaxPlans});
  return result;
}

const Prepared& Model::Source::prepared(const std::vector<size_t>& overridden) const {
  if (const Prepared* usual = usual_; usual != nullptr && overridden.empty()) return *usual;
  {
    const std::lock_guard lock(cache_lock(this));
    const auto found = prepared_.find(overridden);
    if (found != prepared_.end()) return found->second;
  }
  Prepared fresh = prepare(overridden);
  const std::lock_guard lock(cache_lock(this));
  const Prepared& kept = prepared_.try_emplace(overridden, std::move(fresh)).first->second;
  if (overridden.empty()) usual_ = &kept;
  return kept;
}

Model load(const std::string& path, const LoadOptions& options) {
  return naming_file("onnx.load", path, [&] {
    const MappedFile file = map_file(path);
    return load_bytes({file.bytes.data(), file.bytes.size()}, path, options);
  });
}

Model from_bytes(std::string_view bytes, const LoadOptions& options) {
  return naming_file("onnx.load", "<bytes>", [&] { return load_bytes(bytes, {}, options); });
}

}  // namespace tensel::onnx
