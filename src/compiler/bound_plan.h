#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compiler/executable.h"
#include "compiler/recording.h"
#include "core/lender.h"

namespace tensel {

/// As many as there have been calls at once of the plans that share them.
using Arenas = std::shared_ptr<Lender<Arena>>;

/// An executable with the recording that connects it to tensors.
class BoundPlan {
 public:
  /// `recycles` lets a call hand out the tensors of an earlier call that no one holds any more.
  BoundPlan(Recording recording, Graph graph, Arenas arenas, bool optimizes, bool recycles);
  ~BoundPlan();
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;

  const Recording& recording() const { return recording_; }
  const std::shared_ptr<const Executable>& executable() const { return executable_; }

  /// Appends the first `count` results, sets the gradients and repeats the function's other
  /// effects. `survivors` is given on the call that traced, whose effects on the host have already
  /// happened.
  void run(std::span<const Tensor> arguments, size_t count, std::vector<Tensor>& results,
           const std::vector<Binding>* survivors = nullptr) const;

  /// Frees what calls keep for the next: results, and values derived from weights.
  void rest() const;

 private:
  struct Call;

  std::unique_ptr<Call> make_call() const;
  void end_call(Call& call) const;
  void bind_externals(Call& call, std::span<const Tensor> arguments, bool marks_writes) const;
  Tensor make_result(Call& call, size_t index, bool keeps) const;
  void repeat_host_effects() const;

  Recording recording_;
  /// For each result: the constant that it views, and whether it may be recycled.
  std::vector<std::shared_ptr<Storage>> constants_;
  std::vector<bool> is_recyclable_;
  std::shared_ptr<const Executable> executable_;
  Arenas arenas_;

  /// As many as there have been calls at once. They are null at rest.
  mutable Lender<std::unique_ptr<Call>> calls_;
};

/// True if memory that the plan writes overlaps another of its tensors, or two gradients are one.
/// The passes assume neither. Captured tensors are compared with each other only if
/// `is_first_call`.
bool has_aliasing(const Recording& recording, std::span<const Tensor> arguments,
                  bool is_first_call);

}  // namespace tensel
