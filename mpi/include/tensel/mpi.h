#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "tensel/data/batches.h"
#include "tensel/nn/module.h"

/// Data-parallel training over MPI, in the CMake target `tensel::mpi`.
///
/// Unless its comment says "local", a call is collective: all ranks make it, in the same order,
/// from the thread that started MPI. A failure inside MPI ends the job.
namespace tensel::mpi {

/// A handle to a group of ranks. Its messages never mix with the program's own.
class TENSEL_API Communicator {
 public:
  /// For a program that starts MPI itself: `from_handle(MPI_Comm_c2f(communicator))`.
  static Communicator from_handle(int64_t fortran_handle);

  /// These are local.
  int rank() const;
  int size() const;
  /// Local. This rank's part of the first dimension, as a view. The parts differ by at most one
  /// row, and may be empty.
  Tensor shard(const Tensor& rows) const;

  // Tensors must have the same shapes and dtypes on all ranks. These cannot be compiled.

  /// The sum over the ranks.
  Tensor sum(const Tensor& tensor) const;
  /// Gives every rank the values of rank 0.
  void broadcast(const Tensor& tensor) const;
  /// Likewise for parameters and buffers. Modules that differ in shape are a ValueError on all
  /// ranks.
  void broadcast(const nn::Module& module) const;
  /// Federated averaging: the parameters that need a gradient, and the floating-point buffers,
  /// become their mean over the ranks, each weighted by its number of `samples`.
  void average(const nn::Module& module, double samples) const;

  struct State;
  /// For Tensel's own use.
  const State& state() const { return *state_; }

 private:
  explicit Communicator(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// All ranks of the job. The first call starts MPI if the program has not, and divides each host's
/// CPUs among its ranks unless TENSEL_NUM_THREADS is set; `set_num_threads` belongs after it. MPI
/// that it started is finalised when the program exits with status 0; any other exit ends the job,
/// so that no rank is left waiting.
TENSEL_API Communicator world();

struct DataParallelOptions {
  /// Gradients are sent as soon as this much of them is ready.
  size_t bucket_bytes = size_t{1} << 20;
};

/// A handle to what keeps a module the same on all ranks while they train on different rows.
class TENSEL_API DataParallel {
 public:
  /// Broadcasts the module, which must be on the CPU.
  DataParallel(const Communicator& ranks, const nn::Module& module,
               const DataParallelOptions& options = {});

  /// Takes the place of `loss.backward()`, for a loss that is the mean over `count` rows of this
  /// rank. The gradients become those of the mean over all ranks' rows, and that mean is returned.
  /// Inside a compiled function they are sent while the backward pass goes on.
  ///
  /// If `count` is 0 the loss is not used, and may be NaN or undefined. A count that does not
  /// follow from the shapes must be a tensor. A parameter that no rank used gets a gradient of 0.
  Tensor backward(const Tensor& loss, const TensorOrScalar& count) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Whose rows the tensors hold.
enum class Rows : uint8_t {
  /// Every rank has them all, and takes its shard of each batch. The order is rank 0's.
  Shared,
  /// Each rank has its own, and takes whole batches. One that has run out gets empty batches.
  Own,
};

/// Draws batches so that every rank takes the same number of steps.
class TENSEL_API BatchCursor : public Stateful {
 public:
  BatchCursor(const Communicator& ranks, Rows rows, const std::vector<Tensor>& tensors,
              const data::BatchOptions& options);

  /// As those of `data::BatchCursor`.
  void start() const;
  std::vector<Tensor> next() const;
  StateDict state_dict() const override;
  std::function<void()> prepare_load(const StateDict& state) const override;

 private:
  Communicator ranks_;
  Rows rows_;
  std::vector<Tensor> tensors_;
  data::BatchCursor row_numbers_;
};

/// `data::Batches` for several ranks:
///
///     mpi::Batches batches(world, mpi::Rows::Shared, {images, labels}, {.batch_size = 64});
///     for (auto [x, y] : batches) step(x, y);
template <size_t N>
class Batches : public BatchCursor {
 public:
  Batches(const Communicator& ranks, Rows rows, const Tensor (&tensors)[N],
          const data::BatchOptions& options)
      : BatchCursor(ranks, rows, {tensors, tensors + N}, options) {}

  struct End {};
  struct Iterator {
    std::array<Tensor, N> operator*() const {
      std::array<Tensor, N> tensors;
      for (size_t i = 0; i < N; ++i) tensors[i] = batch[i];
      return tensors;
    }
    Iterator& operator++() {
      batch = cursor->next();
      return *this;
    }
    bool operator==(End) const { return batch.empty(); }

    const BatchCursor* cursor;
    std::vector<Tensor> batch;
  };

  Iterator begin() const {
    start();
    return {this, next()};
  }
  End end() const { return {}; }
};

}  // namespace tensel::mpi
