// Convolution and its input gradient. Each is a product whose rows of A are windows that are read
// in place in a padded channels-last image, so there is no im2col buffer.

#include <algorithm>
#include <optional>

#include "backends/cpu/channelwise.h"
#include "backends/cpu/correlation.h"
#include "backends/cpu/gemm.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/padded_image.h"
#include "backends/cpu/weight_taps.h"
#include "backends/cpu/winograd.h"

namespace tensel::cpu {
namespace {

/// Taps that follow each other in memory become one segment.
void set_segments(GemmShape& shape, const std::vector<int64_t>& taps, int64_t channels,
                  size_t taps_per_line) {
  const bool lines_are_adjacent =
      taps_per_line > 1 && taps.size() > 1 && taps[1] - taps[0] == channels;
  const size_t merged = lines_are_adjacent ? taps_per_line : 1;
  shape.segments.clear();
  for (size_t tap = 0; tap < taps.size(); tap += merged) shape.segments.push_back(taps[tap]);
  shape.segment_length = channels * static_cast<int64_t>(merged);
}

/// One correlation: the whole convolution, or one phase of an input gradient.
template <class T>
class Phase {
 public:
  Phase(const Correlation& correlation, const WeightMatrices& weight, const Dims& source_strides,
        const KernelRequest& request)
      : weight_(weight),
        tiles_(tiles<T>()),
        weight_taps_(tap_offsets(correlation, &Sweep::Tap::index, request.inputs[1].strides)) {
    std::vector<Layout> layouts = operand_layouts(request, 2);
    for (Layout& layout : layouts) operand_offsets_.push_back(restrict_to(correlation, layout));
    if (weight.is_channelwise()) {
      channelwise_.emplace(correlation, request.inputs[0].shape, weight, epilogue_of(request),
                           std::move(layouts));
      return;
    }
    GemmShape shape;
    shape.a_batch = {dtype_of<T>(), {weight.groups}, {weight.rows}};
    shape.b_batch = {dtype_of<T>(), {weight.groups}, {packed_elements() / weight.groups}};
    shape.a_rows =
        window_starts(correlation, dtype_of<T>(), request.inputs[0].shape[0], source_strides);
    set_segments(shape, tap_offsets(correlation, &Sweep::Tap::shift, source_strides), weight.rows,
                 correlation.back().taps.size());
    shape.columns = weight.columns;
    shape.is_b_packed = true;
    shape.is_b_stable = (request.stable_inputs & 2) != 0;
    gemm_.emplace(std::move(shape), epilogue_of(request), std::move(layouts));
  }

  int64_t packed_elements() const {
    return std::ssize(weight_taps_) * weight_.groups * weight_.rows *
           round_up(weight_.columns, channelwise_ ? 1 : tiles_.panel_width);
  }

  size_t scratch_bytes() const {
    return gemm_ ? gemm_->scratch_bytes() : channelwise_->scratch_bytes();
  }

  void pack(const T* weight, T* packed) const {
    if (channelwise_) return channelwise_->pack(weight, weight_taps_, packed);
    const int64_t taps = std::ssize(weight_taps_);
    const int64_t width = tiles_.panel_width;
    const int64_t panels = ceil_div(weight_.columns, width);
    const int64_t panel_size = taps * weight_.rows * width;
    Partition(weight_.groups * panels, 0.5 * static_cast<double>(panel_size))
        .run([&](int64_t begin, int64_t end, int /*thread*/) {
          for (int64_t panel = begin; panel < end; ++panel) {
            const int64_t column = panel % panels * width;
            const T* from =
                weight + panel / panels * weight_.group_step + column * weight_.column_step;
            pack_taps(tiles_, weight_, weight_taps_, from, weight_.rows,
                      std::min(width, weight_.columns - column), packed + panel * panel_size,
                      weight_.rows * width);
          }
        });
  }

  void run(const T* source, const T* packed, Operands operands, std::byte* scratch) const {
    for (size_t i = 0; i < operand_offsets_.size(); ++i) operands[i] += operand_offsets_[i];
    gemm_ ? gemm_->run(source, packed, operands, scratch)
          : channelwise_->run(source, packed, operands, scratch);
  }

 private:
  /// Turns an operand [N, C, spatial...] into this phase's part of it, as [group, N, spatial...,
  /// channel of the group], or with no groups if channelwise. Returns the part's offset in bytes.
  int64_t restrict_to(const Correlation& correlation, Layout& layout) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis < correlation.size(); ++axis) {
      offset += correlation[axis].first_result * layout.strides[axis + 2];
      layout.shape[axis + 2] = correlation[axis].count;
      layout.strides[axis + 2] *= correlation[axis].result_step;
    }
    layout = permuted(layout, channels_last_order(layout.rank()));
    if (!weight_.is_channelwise()) {
      layout.shape.back() = weight_.columns;
      layout.shape.insert(0, weight_.groups);
      layout.strides.insert(0, weight_.columns * layout.strides.back());
    }
    return offset * layout.element_bytes();
  }

  WeightMatrices weight_;
  Tiles<T> tiles_;
  std::vector<int64_t> weight_taps_;
  std::vector<int64_t> operand_offsets_;
  /// One of these two.
  std::optional<Gemm<T>> gemm_;
  std::optional<Channelwise<T>> channelwise_;
};

template <class T>
class ConvKernel final : public Kernel {
 public:
  ConvKernel(const KernelRequest& request, const std::vector<Correlation>& correlations,
             const WeightMatrices& weight)
      : source_(request.inputs[0],
                weight.is_channelwise() ? Footprint{} : footprint_of(correlations), shared_),
        is_weight_stable_((request.stable_inputs & 2) != 0) {
    uint64_t format = 0;
    mix_hash(format, request.inputs[1]);
    for (const Correlation& correlation : correlations) {
      const Phase<T>& phase = phases_.emplace_back(correlation, weight, source_.strides(), request);
      own_bytes_ = std::max(own_bytes_, round_up<size_t>(phase.scratch_bytes(), 128));
      packed_bytes_ += sizeof(T) * phase.packed_elements();
      for (const int64_t tap :
           tap_offsets(correlation, &Sweep::Tap::index, request.inputs[1].strides))
        mix_hash(format, static_cast<uint64_t>(tap));
      mix_hash(format, static_cast<uint64_t>(phase.packed_elements()));
    }
    format_ = {static_cast<int64_t>(format),
               tiles<T>().panel_width,
               weight.groups,
               weight.rows,
               weight.columns,
               weight.row_step,
               weight.column_step};
    if (!is_weight_stable_) packed_at_ = shared_.add(packed_bytes_);
  }

  size_t scratch_bytes() const override { return own_bytes_ + shared_.bytes(); }

  std::optional<Packing> packing() const override {
    return is_weight_stable_ ? std::optional(Packing{1, packed_bytes_, format_}) : std::nullopt;
  }

  void pack(const std::byte* weight, std::byte* packed) const override {
    for (const Phase<T>& phase : phases_) {
      phase.pack(reinterpret_cast<const T*>(weight), reinterpret_cast<T*>(packed));
      packed += sizeof(T) * phase.packed_elements();
    }
  }

  void run(const Launch& launch) const override {
    std::byte* shared = launch.scratch + own_bytes_;
    if (!is_weight_stable_) pack(launch.inputs[1], shared + packed_at_);
    const auto* packed =
        reinterpret_cast<const T*>(is_weight_stable_ ? launch.inputs[1] : shared + packed_at_);
    const auto* source = reinterpret_cast<const T*>(source_.prepare(launch.inputs[0], shared));
    for (const Phase<T>& phase : phases_) {
      phase.run(source, packed, operands_of(launch, 2), launch.scratch);
      packed += phase.packed_elements();
    }
  }

 private:
  /// The scratch is the phases' own, then this.
  ScratchPlan shared_;
  PaddedImage source_;
  std::vector<Phase<T>> phases_;
  bool is_weight_stable_;
  size_t own_bytes_ = 0;
  size_t packed_bytes_ = 0;
  size_t packed_at_ = 0;
  Dims format_;
};

KernelPointer prepare_correlations(const KernelRequest& request,
                                   const std::vector<Correlation>& correlations,
                                   const WeightMatrices& weight) {
  if (KernelPointer kernel =
          correlations.size() == 1 ? prepare_winograd(request, correlations[0], weight) : nullptr)
    return kernel;
  return make_float_kernel<ConvKernel>(request.inputs[0].dtype, request, correlations, weight);
}

}  // namespace

KernelPointer prepare(const prim::Conv& primitive, const KernelRequest& request) {
  return prepare_correlations(request, {forward_correlation(primitive.window)},
                              WeightMatrices(request.inputs[1], primitive.groups, false));
}

KernelPointer prepare(const prim::ConvInputGrad& primitive, const KernelRequest& request) {
  return prepare_correlations(request, transposed_correlations(primitive.window),
                              WeightMatrices(request.inputs[1], primitive.groups, true));
}

}  // namespace tensel::cpu
