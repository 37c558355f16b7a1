#include "onnx/region_plans.h"

#include <algorithm>
#include <mutex>

#include "core/locks.h"
#include "onnx/interpreter.h"
#include "tensel/compile.h"

namespace tensel::onnx {
namespace {

constexpr size_t kMaxEntries = 32;

void append(std::string& key, int64_t number) {
  key.append(reinterpret_cast<const char*>(&number), sizeof number);
}

std::string key_of(std::span<const RegionPlans::Argument> arguments) {
  std::string key;
  for (const auto& [value, decides] : arguments) {
    append(key, static_cast<int64_t>(value->index()));
    append(key, std::ssize(tensors_of(*value)));
    for (const Tensor& tensor : tensors_of(*value)) {
      append(key, static_cast<int64_t>(tensor.dtype()));
      append(key, tensor.dim());
      for (const int64_t size : tensor.shape()) append(key, size);
      if (!decides) continue;
      // The allocator may refuse a broadcast tensor before the key grows.
      const Tensor dense = tensor.contiguous();
      const size_t start = key.size();
      key.resize(start + static_cast<size_t>(tensor.numel()) * element_size(tensor.dtype()));
      dense.copy_to_host(key.data() + start, tensor.dtype());
    }
  }
  return key;
}

/// Replaces each tensor of `value` with the next of `tensors`.
void refill(Value& value, std::span<const Tensor>& tensors) {
  for (Tensor& tensor : tensors_of(value)) {
    tensor = tensors[0];
    tensors = tensors.subspan(1);
  }
}

}  // namespace

struct RegionPlans::Entry {
  PlanCache plans;
  /// The kinds and lengths of the results, which the key decides. Their tensors are undefined.
  std::vector<Value> results;
  std::once_flag has_results;
};

std::shared_ptr<RegionPlans::Entry> RegionPlans::find(std::string key) {
  // Freed after the lock is released.
  decltype(entries_) evicted;
  const std::lock_guard lock(cache_lock(this));
  const auto found =
      std::ranges::find_if(entries_, [&](const auto& pair) { return pair.first == key; });
  if (found == entries_.end()) {
    if (entries_.size() == kMaxEntries) evicted.splice(evicted.end(), entries_, --entries_.end());
    entries_.emplace_front(std::move(key), nullptr);
    return nullptr;
  }
  entries_.splice(entries_.begin(), entries_, found);
  if (found->second == nullptr) found->second = std::make_shared<Entry>();
  return found->second;
}

std::optional<std::vector<Value>> RegionPlans::call(std::span<const Argument> arguments,
                                                    Body body) {
  const std::shared_ptr<Entry> entry = find(key_of(arguments));
  if (entry == nullptr) return {};
  const auto flat_body = [&](std::span<const Tensor> traced, std::vector<Tensor>& outputs) {
    std::vector<Value> inputs;
    for (const auto& [value, decides] : arguments) {
      Value& input = inputs.emplace_back(*value);
      if (decides) {
        const Untraced untraced;
        for (Tensor& tensor : tensors_of(input)) tensor = tensor.clone();
        mark_constant(input);
      } else {
        refill(input, traced);
      }
    }
    std::vector<Value> results = body(std::move(inputs));
    for (Value& result : results) {
      for (Tensor& tensor : tensors_of(result)) {
        outputs.push_back(is_constant(tensor) ? tensor.clone() : tensor);
        tensor = Tensor();
      }
    }
    std::call_once(entry->has_results, [&] { entry->results = std::move(results); });
    return int64_t{0};
  };

  std::vector<Tensor> inputs;
  for (const auto& [value, decides] : arguments) {
    if (!decides) std::ranges::copy(tensors_of(*value), std::back_inserter(inputs));
  }
  std::vector<Tensor> outputs;
  entry->plans.call(flat_body, inputs, outputs);
  std::vector<Value> results = entry->results;
  std::span<const Tensor> rest = outputs;
  for (Value& result : results) refill(result, rest);
  return results;
}

}  // namespace tensel::onnx
