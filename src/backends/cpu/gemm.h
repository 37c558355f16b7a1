#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/gemm_plan.h"
#include "backends/cpu/partition.h"
#include "backends/cpu/program_loop.h"
#include "backends/cpu/simd/tiles.h"
#include "backends/cpu/tail_pattern.h"

namespace tensel::cpu {

template <class T>
TileGeometry geometry_of(const Tiles<T>& tiles) {
  return {sizeof(T), tiles.lanes, tiles.panel_width};
}

/// A batch of matrix products with an epilogue: the engine behind matmul and convolution.
///
/// Each task packs the slab of B that it needs into its own L2 and streams A past it in strips, so
/// threads never wait for each other. Finished rows go through the epilogue while still in L1.
template <class T>
class Gemm {
 public:
  /// The epilogue's input 0 is the product. `layouts` are its other operands, as [batch...,
  /// rows..., columns] of the result, which must have elements.
  Gemm(GemmShape shape, const Program& epilogue, std::vector<Layout> layouts);

  size_t scratch_bytes() const { return scratch_bytes_; }
  void run(const T* a, const T* b, const Operands& operands, std::byte* scratch) const;

 private:
  struct Task;

  void find_home(const Program& epilogue, const std::vector<Layout>& layouts);
  void set_upcoming(Task& task, const Operands& operands, int64_t row, int64_t column) const;
  void run_task(const T* a, const T* b, const Operands& operands, std::byte* scratch, int64_t index,
                int thread) const;
  void multiply_group(Task& task, const GemmPlan::Slab& slab, int64_t row, int64_t rows,
                      T* sums) const;
  void finish(Operands operands, int64_t batch, int64_t row, int64_t rows, int64_t column,
              int64_t columns, const T* sums, int64_t step) const;
  void add_splits(const Operands& operands, T* partial) const;

  GemmShape shape_;
  Tiles<T> tiles_;
  ProgramLoop epilogue_;
  GemmPlan plan_;
  int64_t rows_;
  int64_t batches_;
  /// The operand that the product goes to unchanged, if the tiles can sum right there.
  std::optional<size_t> home_;
  /// What is left to do after that.
  std::optional<ProgramLoop> after_home_;
  std::optional<TailPattern> tail_;
  /// The operands that are worth fetching while the product is computed.
  std::vector<size_t> upcoming_;
  size_t first_output_ = 0;
  int64_t lead_rows_ = 0;

  /// Offsets within a thread's scratch, then that of the splits' shared sums.
  size_t packed_b_at_ = 0;
  size_t packed_a_at_ = 0;
  size_t sums_at_ = 0;
  size_t thread_step_ = 0;
  size_t partial_at_ = 0;
  size_t scratch_bytes_ = 0;
  int64_t sums_step_ = 0;
  int64_t partial_step_ = 0;
  Partition partial_rows_;
};

extern template class Gemm<float>;
extern template class Gemm<double>;

}  // namespace tensel::cpu
