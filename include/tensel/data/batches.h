#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <vector>

#include "tensel/state_dict.h"
#include "tensel/tensor.h"

namespace tensel::data {

struct BatchOptions {
  int64_t batch_size = 1;
  /// Draws a new order for each pass from the library's generator.
  bool shuffle = false;
  /// Leaves out a last batch that is short.
  bool drop_last = false;
};

/// Passes over the rows of equally long tensors, a batch at a time. Copies share their position.
/// `Batches` and language bindings are built on it.
class TENSEL_API BatchCursor : public Stateful {
 public:
  BatchCursor(const std::vector<Tensor>& tensors, const BatchOptions& options);
  /// Moving copies, so that no handle is ever empty.
  BatchCursor(const BatchCursor&) = default;
  BatchCursor& operator=(const BatchCursor&) = default;

  /// The number of batches in a pass.
  int64_t size() const;
  /// Starts a pass or, after loading a state that was saved during one, goes on with that.
  void start() const;
  /// A copy of the next rows of each tensor. Empty when the pass is over.
  std::vector<Tensor> next() const;

  /// The order of the current pass and the position in it.
  StateDict state_dict() const override;
  std::function<void()> prepare_load(const StateDict& state) const override;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Mini-batches of N tensors. Each loop over it is one pass:
///
///     data::Batches batches({images, labels}, {.batch_size = 64, .shuffle = true});
///     for (auto [x, y] : batches) step(x, y);
template <size_t N>
class Batches : public BatchCursor {
 public:
  Batches(const Tensor (&tensors)[N], const BatchOptions& options)
      : BatchCursor({tensors, tensors + N}, options) {}

  struct End {};
  class Iterator {
   public:
    explicit Iterator(const BatchCursor& cursor) : cursor_(cursor), batch_(cursor.next()) {}
    std::array<Tensor, N> operator*() const {
      std::array<Tensor, N> batch;
      for (size_t i = 0; i < N; ++i) batch[i] = batch_[i];
      return batch;
    }
    Iterator& operator++() {
      batch_ = cursor_.next();
      return *this;
    }
    bool operator==(End) const { return batch_.empty(); }

   private:
    BatchCursor cursor_;
    std::vector<Tensor> batch_;
  };

  Iterator begin() const {
    start();
    return Iterator(*this);
  }
  End end() const { return {}; }
};

}  // namespace tensel::data
