#include "backends/cpu/byte_matmul.h"

#include <algorithm>

#include "backends/cpu/partition.h"
#include "backends/cpu/simd/byte_tiles.h"

namespace tensel::cpu {
namespace {

/// A task is a block of rows, which stays in L2, times one panel.
class ByteMatMulKernel final : public Kernel {
 public:
  explicit ByteMatMulKernel(const KernelRequest& request)
      : b_(request.inputs[1]),
        a_row_step_(request.inputs[0].strides[0]),
        rows_(request.inputs[0].shape[0]),
        panels_(ceil_div(b_.shape[1], tiles_.panel_width)),
        panel_bytes_(round_up<int64_t>(b_.shape[0], 2) * tiles_.panel_width),
        is_b_stable_((request.stable_inputs & 2) != 0) {
    constexpr int64_t kBlockElements = 128 << 10;
    block_rows_ = ceil_div(rows_, std::min(rows_, ceil_div(rows_ * b_.shape[0], kBlockElements)));
    tasks_ = Partition(ceil_div(rows_, block_rows_) * panels_,
                       0.012 * static_cast<double>((block_rows_ + 2) * panel_bytes_));
  }

  size_t scratch_bytes() const override { return is_b_stable_ ? 0 : panels_ * panel_bytes_; }

  std::optional<Packing> packing() const override {
    if (!is_b_stable_) return std::nullopt;
    return Packing{1,
                   static_cast<size_t>(panels_ * panel_bytes_),
                   {1, tiles_.panel_width, b_.shape[0], b_.shape[1], b_.strides[0], b_.strides[1]}};
  }

  void pack(const std::byte* input, std::byte* packed) const override {
    const int64_t width = tiles_.panel_width;
    const auto pack_panels = [&](int64_t begin, int64_t end, int /*thread*/) {
      std::fill(packed + begin * panel_bytes_, packed + end * panel_bytes_, std::byte{0});
      const int64_t column_step = b_.strides[1];
      for (int64_t panel = begin; panel < end; ++panel) {
        const int64_t columns = std::min(width, b_.shape[1] - panel * width);
        for (int64_t k = 0; k < b_.shape[0]; ++k) {
          const std::byte* from = input + k * b_.strides[0] + panel * width * column_step;
          std::byte* to = packed + panel * panel_bytes_ + k / 2 * 2 * width + k % 2;
          for (int64_t j = 0; j < columns; ++j) to[2 * j] = from[j * column_step];
        }
      }
    };
    Partition(panels_, 0.5 * static_cast<double>(panel_bytes_)).run(pack_panels);
  }

  void run(const Launch& launch) const override {
    if (!is_b_stable_) pack(launch.inputs[1], launch.scratch);
    const auto* packed =
        reinterpret_cast<const uint8_t*>(is_b_stable_ ? launch.inputs[1] : launch.scratch);
    const int64_t columns = b_.shape[1];
    tasks_.run([&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t row = task / panels_ * block_rows_;
        const int64_t column = task % panels_ * tiles_.panel_width;
        tiles_.multiply({launch.input<int16_t>(0) + row * a_row_step_, a_row_step_,
                         packed + task % panels_ * panel_bytes_, b_.dtype == int8,
                         launch.output<int32_t>(0) + row * columns + column, columns,
                         std::min(block_rows_, rows_ - row), b_.shape[0],
                         std::min(tiles_.panel_width, columns - column)});
      }
    });
  }

 private:
  ByteTiles tiles_ = byte_tiles();
  Layout b_;
  int64_t a_row_step_;
  int64_t rows_;
  int64_t panels_;
  int64_t panel_bytes_;
  bool is_b_stable_;
  int64_t block_rows_ = 1;
  Partition tasks_;
};

}  // namespace

KernelPointer prepare_byte_matmul(const KernelRequest& request) {
  return std::make_unique<ByteMatMulKernel>(request);
}

}  // namespace tensel::cpu
