#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensel/tensor.h"

namespace tensel {

/// Tensors by name, in the order in which they were inserted.
class TENSEL_API StateDict {
 public:
  using Entry = std::pair<std::string, Tensor>;

  StateDict() = default;
  StateDict(std::initializer_list<Entry> entries);

  /// A name that is taken, or an undefined tensor, is a ValueError.
  void insert(std::string name, Tensor tensor);
  /// Returns whether the name was there.
  bool erase(std::string_view name);
  /// An undefined tensor if the name is not there.
  Tensor find(std::string_view name) const;
  /// A ValueError if the name is not there.
  Tensor at(std::string_view name) const;
  bool contains(std::string_view name) const { return find(name).defined(); }

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  size_t bucket_of(std::string_view name) const;
  void rebuild_index();

  std::vector<Entry> entries_;
  /// A hash table of positions in `entries_`.
  std::vector<size_t> buckets_;
};

/// Returns a function that copies each tensor of `source` into the one of the same name in
/// `destination`. A ValueError names every entry that is missing, extra, misshapen or read-only.
TENSEL_API std::function<void()> prepare_copy(const StateDict& destination,
                                              const StateDict& source);

/// What a checkpoint can hold: a module, an optimiser, a schedule, a sequence of batches.
class TENSEL_API Stateful {
 public:
  virtual ~Stateful() = default;

  /// The tensors may share memory with the live state, so clone them to keep a snapshot.
  virtual StateDict state_dict() const = 0;

  /// Checks `state` and returns the function that loads it, so that several objects can be loaded
  /// all or not at all. A ValueError names every entry that is missing, extra or misshapen. By
  /// default the function copies into the tensors of `state_dict()`.
  virtual std::function<void()> prepare_load(const StateDict& state) const;

  /// Copies in place, so compiled functions see the new values. On an error nothing has changed.
  void load_state_dict(const StateDict& state) const { prepare_load(state)(); }
};

}  // namespace tensel
