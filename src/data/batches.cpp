#include "tensel/data/batches.h"

#include <algorithm>

#include "core/check.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/movement.h"
#include "tensel/ops/random.h"
#include "tensel/tracing.h"

namespace tensel::data {
namespace {

/// The position between passes.
constexpr int64_t kNoPass = -1;

void require_untraced() {
  require<TraceError>(!is_tracing(),
                      "Batches: a compiled function cannot draw batches; loop outside it, and pass "
                      "each batch as arguments");
}

}  // namespace

struct BatchCursor::State {
  std::vector<Tensor> tensors;
  BatchOptions options;
  Tensor order;
  /// The number of rows that this pass has handed out.
  int64_t position = kNoPass;
  bool resuming = false;

  int64_t rows() const { return order.size(0); }
};

BatchCursor::BatchCursor(const std::vector<Tensor>& tensors, const BatchOptions& options) {
  require<ValueError>(options.batch_size > 0, "Batches: batch_size must be positive, got {}",
                      options.batch_size);
  require<ValueError>(!tensors.empty(), "Batches: there must be at least one tensor");
  for (const Tensor& tensor : tensors) {
    require<ShapeError>(
        tensor.dim() > 0 && tensor.size(0) == tensors[0].size(0),
        "Batches: the tensors must have the same number of rows, got shapes {} and {}",
        tensors[0].shape(), tensor.shape());
  }
  state_ = std::make_shared<State>(State{tensors, options, arange(tensors[0].size(0))});
}

int64_t BatchCursor::size() const {
  const BatchOptions& options = state_->options;
  const bool short_batch = !options.drop_last && state_->rows() % options.batch_size != 0;
  return state_->rows() / options.batch_size + (short_batch ? 1 : 0);
}

void BatchCursor::start() const {
  require_untraced();
  if (std::exchange(state_->resuming, false)) return;
  state_->order = state_->options.shuffle ? randperm(state_->rows()) : arange(state_->rows());
  state_->position = 0;
}

std::vector<Tensor> BatchCursor::next() const {
  require_untraced();
  State& state = *state_;
  state.resuming = false;
  if (state.position == kNoPass) return {};
  const int64_t count = std::min(state.options.batch_size, state.rows() - state.position);
  if (count == 0 || (state.options.drop_last && count < state.options.batch_size)) {
    state.position = kNoPass;
    return {};
  }
  const Tensor rows = state.order.narrow(0, state.position, count);
  std::vector<Tensor> batch;
  batch.reserve(state.tensors.size());
  for (const Tensor& tensor : state.tensors)
    batch.push_back(index_select(tensor, 0, rows.to(tensor.device())));
  state.position += count;
  return batch;
}

StateDict BatchCursor::state_dict() const {
  return {{"order", state_->order}, {"position", full({}, state_->position)}};
}

std::function<void()> BatchCursor::prepare_load(const StateDict& state) const {
  const Tensor order = empty_like(state_->order);
  const Tensor saved_position = empty({}, int64);
  prepare_copy({{"order", order}, {"position", saved_position}}, state)();
  const auto position = saved_position.item<int64_t>();
  require<ValueError>(position >= kNoPass && position <= state_->rows(),
                      "Batches: the position must lie within {} rows, got {}", state_->rows(),
                      position);
  return [cursor = state_, order, position] {
    cursor->order = order;
    cursor->position = position;
    cursor->resuming = position != kNoPass;
  };
}

}  // namespace tensel::data
