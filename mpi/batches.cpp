#include "tensel/mpi.h"
#include "tensel/ops.h"

namespace tensel::mpi {
namespace {

data::BatchCursor cursor_over_rows(const std::vector<Tensor>& tensors,
                                   const data::BatchOptions& options) {
  [[maybe_unused]] const data::BatchCursor checked(tensors, options);
  return {{arange(tensors[0].size(0))}, options};
}

}  // namespace

BatchCursor::BatchCursor(const Communicator& ranks, Rows rows, const std::vector<Tensor>& tensors,
                         const data::BatchOptions& options)
    : ranks_(ranks),
      rows_(rows),
      tensors_(tensors),
      row_numbers_(cursor_over_rows(tensors, options)) {
  if (rows == Rows::Own) return;
  const Tensor own = tensor<int64_t>({tensors[0].size(0), options.batch_size, options.drop_last});
  const Tensor first = own.clone();
  ranks.broadcast(first);
  if (ranks.sum(own != first).sum().item<int64_t>() > 0) {
    throw ValueError(
        "mpi::Batches: shared rows need the same count and options on every rank, got " +
        std::to_string(tensors[0].size(0)) + " rows in batches of " +
        std::to_string(options.batch_size) + " here; use Rows::Own for a rank's own data");
  }
}

void BatchCursor::start() const { row_numbers_.start(); }

std::vector<Tensor> BatchCursor::next() const {
  const std::vector<Tensor> drawn = row_numbers_.next();
  Tensor numbers = drawn.empty() ? empty({0}, int64) : drawn[0];
  if (rows_ == Rows::Own) {
    if (ranks_.sum(full({}, numbers.numel())).item<int64_t>() == 0) return {};
  } else {
    if (drawn.empty()) return {};
    // The ranks' generators part ways when dropout draws for shards of different sizes.
    ranks_.broadcast(numbers);
    numbers = ranks_.shard(numbers);
  }
  std::vector<Tensor> batch;
  for (const Tensor& tensor : tensors_)
    batch.push_back(index_select(tensor, 0, numbers.to(tensor.device())));
  return batch;
}

StateDict BatchCursor::state_dict() const { return row_numbers_.state_dict(); }

std::function<void()> BatchCursor::prepare_load(const StateDict& state) const {
  return row_numbers_.prepare_load(state);
}

}  // namespace tensel::mpi
