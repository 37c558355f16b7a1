#include "tensel/state_dict.h"

#include <bit>
#include <unordered_set>

#include "core/check.h"
#include "tensel/autodiff.h"
#include "tensel/tracing.h"

namespace tensel {
namespace {

constexpr size_t kEmptyBucket = SIZE_MAX;

void require_fit(const StateDict& destination, const StateDict& source) {
  std::string faults;
  for (const auto& [name, target] : destination) {
    const Tensor value = source.find(name);
    if (!value.defined()) {
      faults += fmt::format("\n  missing: '{}'", name);
    } else if (value.shape() != target.shape()) {
      faults += fmt::format("\n  misshapen: '{}' must be {}, got {}", name, target.shape(),
                            value.shape());
    } else if (!target.is_writable()) {
      faults += fmt::format("\n  read-only: '{}'", name);
    }
  }
  for (const auto& [name, value] : source) {
    if (!destination.contains(name)) faults += fmt::format("\n  unexpected: '{}'", name);
  }
  require<ValueError>(faults.empty(), "load_state_dict: the state does not fit:{}", faults);
}

}  // namespace

StateDict::StateDict(std::initializer_list<Entry> entries) {
  for (const auto& [name, tensor] : entries) insert(name, tensor);
}

size_t StateDict::bucket_of(std::string_view name) const {
  const size_t mask = buckets_.size() - 1;
  size_t bucket = std::hash<std::string_view>{}(name)&mask;
  while (buckets_[bucket] != kEmptyBucket && entries_[buckets_[bucket]].first != name) {
    bucket = (bucket + 1) & mask;
  }
  return bucket;
}

void StateDict::rebuild_index() {
  buckets_.assign(std::bit_ceil(4 * entries_.size()), kEmptyBucket);
  for (size_t i = 0; i < entries_.size(); ++i) buckets_[bucket_of(entries_[i].first)] = i;
}

void StateDict::insert(std::string name, Tensor tensor) {
  require<ValueError>(tensor.defined(), "StateDict: the tensor for '{}' is undefined", name);
  require<ValueError>(!contains(name), "StateDict: names must differ, got '{}' twice", name);
  entries_.emplace_back(std::move(name), std::move(tensor));
  if (2 * entries_.size() > buckets_.size()) {
    rebuild_index();
  } else {
    buckets_[bucket_of(entries_.back().first)] = entries_.size() - 1;
  }
}

bool StateDict::erase(std::string_view name) {
  if (!contains(name)) return false;
  entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(buckets_[bucket_of(name)]));
  rebuild_index();
  return true;
}

Tensor StateDict::find(std::string_view name) const {
  const size_t position = entries_.empty() ? kEmptyBucket : buckets_[bucket_of(name)];
  return position == kEmptyBucket ? Tensor() : entries_[position].second;
}

Tensor StateDict::at(std::string_view name) const {
  Tensor tensor = find(name);
  require<ValueError>(tensor.defined(), "StateDict: there is no entry '{}'", name);
  return tensor;
}

std::function<void()> prepare_copy(const StateDict& destination, const StateDict& source) {
  require_fit(destination, source);
  // A trace has no addresses, but its compiler drops copies that are not needed.
  const bool tracing = is_tracing();
  std::unordered_set<const void*> overwritten;
  std::vector<std::pair<Tensor, Tensor>> copies;
  for (const auto& [name, target] : destination) {
    Tensor value = source.at(name).detach();
    // As when two weights are swapped.
    if (tracing || overwritten.contains(value.const_data_ptr())) value = value.clone();
    if (!tracing) overwritten.insert(target.const_data_ptr());
    copies.emplace_back(target, std::move(value));
  }
  return [copies = std::move(copies)] {
    const NoGrad no_grad;
    for (const auto& [target, value] : copies) target.copy_(value);
  };
}

std::function<void()> Stateful::prepare_load(const StateDict& state) const {
  return prepare_copy(state_dict(), state);
}

}  // namespace tensel
