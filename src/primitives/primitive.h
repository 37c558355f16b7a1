#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "core/layout.h"
#include "primitives/program.h"

// Everything that Tensel can do to tensors, with axes already normalised. Operands arrive checked,
// broadcast and promoted: the public operations see to that.

namespace tensel::prim {

// Views. They need no kernel.

/// The input's strides must allow it.
struct Reshape {
  static constexpr std::string_view kName = "reshape";
  Shape shape;
  auto attributes() const { return std::tie(shape); }
};

struct Permute {
  static constexpr std::string_view kName = "permute";
  Dims order;
  auto attributes() const { return std::tie(order); }
};

struct Broadcast {
  static constexpr std::string_view kName = "expand";
  Shape shape;
  auto attributes() const { return std::tie(shape); }
};

struct Slice {
  static constexpr std::string_view kName = "slice";
  int64_t axis;
  int64_t start;
  int64_t step;
  int64_t length;
  auto attributes() const { return std::tie(axis, start, step, length); }
};

/// Consecutive slices, whose gradients need one Concat.
struct Split {
  static constexpr std::string_view kName = "split";
  int64_t axis;
  std::vector<int64_t> sizes;
  auto attributes() const { return std::tie(axis, sizes); }
};

/// Any view of a dense input, `offset` elements in. It describes a view after a write to its base.
struct Restride {
  static constexpr std::string_view kName = "as_strided";
  Shape shape;
  Dims strides;
  int64_t offset;
  auto attributes() const { return std::tie(shape, strides, offset); }
};

// Assembled from copies into slices of the result. They need no kernel of their own.

/// A dense copy whose dimensions nest in `order`.
struct Relayout {
  static constexpr std::string_view kName = "contiguous";
  Dims order;
  auto attributes() const { return std::tie(order); }
};

struct Concat {
  static constexpr std::string_view kName = "cat";
  int64_t axis;
  auto attributes() const { return std::tie(axis); }
};

/// (x, fill): x placed from `starts` at `steps` in an array of `shape`.
struct Pad {
  static constexpr std::string_view kName = "pad";
  Shape shape;
  Dims starts;
  Dims steps;
  auto attributes() const { return std::tie(shape, starts, steps); }
};

// Kernels.

struct Elementwise {
  static constexpr std::string_view kName = "elementwise";
  Op op;
  DType dtype;
  auto attributes() const { return std::tie(op, dtype); }
};

struct UserFunction {
  using Loop = std::function<void(DType, const void*, void*, int64_t)>;
  Loop value;
  /// May be empty.
  Loop derivative;
};

/// Of a dense float32 or float64 input.
struct Map {
  static constexpr std::string_view kName = "map";
  std::shared_ptr<const UserFunction> function;
  auto attributes() const { return std::tie(function); }
};

/// Of a contiguous input, which is also the output. It is never differentiated.
struct HostCall {
  static constexpr std::string_view kName = "host_call";
  std::shared_ptr<const std::function<void(void*)>> function;
  bool early;
  auto attributes() const { return std::tie(function, early); }
};

enum class Fold : uint8_t { Sum, Prod, Max, Min };

/// The axes remain, with size 1. Sums and products of integers and bool are int64.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  Fold fold;
  Dims axes;
  auto attributes() const { return std::tie(fold, axes); }
};

/// Max or Min of float32, float64, int64 or uint64, as are Cumulative and ArgSort. The axis
/// remains.
struct ArgReduce {
  static constexpr std::string_view kName = "arg_reduce";
  Fold fold;
  int64_t axis;
  auto attributes() const { return std::tie(fold, axis); }
};

/// Sum or Prod.
struct Cumulative {
  static constexpr std::string_view kName = "cumulative";
  Fold fold;
  int64_t axis;
  auto attributes() const { return std::tie(fold, axis); }
};

/// The indices of the first `count` elements in a stable order.
struct ArgSort {
  static constexpr std::string_view kName = "argsort";
  int64_t axis;
  int64_t count;
  bool descending;
  auto attributes() const { return std::tie(axis, count, descending); }
};

/// (x, index), which differ in shape along the axis alone. `operation` names the caller in errors.
struct Gather {
  static constexpr std::string_view kName = "gather";
  int64_t axis;
  std::string_view operation;
  /// Negative indices count from the end.
  bool wraps = false;
  auto attributes() const { return std::tie(axis, operation, wraps); }
};

/// (x, index, source), where index and source have one shape.
struct Scatter {
  static constexpr std::string_view kName = "scatter";
  int64_t axis;
  bool accumulate;
  auto attributes() const { return std::tie(axis, accumulate); }
};

/// 0, 1, ... as int64.
struct Iota {
  static constexpr std::string_view kName = "iota";
  int64_t count;
  auto attributes() const { return std::tie(count); }
};

enum class Distribution : uint8_t {
  /// In [0, 1).
  Uniform,
  Normal,
  /// 0, 1, ... in a random order, as an int64 vector.
  Permutation
};

/// (key). The result is a function of the two int64 of the key.
struct Random {
  static constexpr std::string_view kName = "random";
  Shape shape;
  DType dtype;
  Distribution distribution = Distribution::Uniform;
  auto attributes() const { return std::tie(shape, dtype, distribution); }
};

/// ([batch..., M, K], [batch..., K, N]) of float32, float64 or int64. On the CPU also a contiguous
/// [M, K] of int16 and a [K, N] of int8 or uint8, with K > 0, which give contiguous int32.
struct MatMul {
  static constexpr std::string_view kName = "matmul";
  auto attributes() const { return std::tie(); }
};

/// How a kernel slides over the spatial dimensions of [N, C, spatial...].
struct Window {
  Dims stride;
  Dims dilation;
  /// The padding before the input. The padding after it follows from `output`.
  Dims before;
  Shape input;
  Shape kernel;
  Shape output;

  auto attributes() const { return std::tie(stride, dilation, before, input, kernel, output); }
};

// The three derivatives of one trilinear form of x, weight and y. Each one's gradients are the
// other two.

/// (x, weight) to y.
struct Conv {
  static constexpr std::string_view kName = "conv";
  Window window;
  int64_t groups;
  auto attributes() const { return std::tie(window, groups); }
};

/// (y, weight) to x.
struct ConvInputGrad {
  static constexpr std::string_view kName = "conv_input_grad";
  Window window;
  int64_t groups;
  auto attributes() const { return std::tie(window, groups); }
};

/// (x, y) to weight.
struct ConvWeightGrad {
  static constexpr std::string_view kName = "conv_weight_grad";
  Window window;
  int64_t groups;
  auto attributes() const { return std::tie(window, groups); }
};

/// Of a channels-last input: the values, and their int32 positions in the flattened input.
struct MaxPool {
  static constexpr std::string_view kName = "max_pool";
  Window window;
  auto attributes() const { return std::tie(window); }
};

// Composites. Each has a decomposition, which runs wherever a backend has no kernel for it.

struct Softmax {
  static constexpr std::string_view kName = "softmax";
  int64_t axis;
  bool is_log;
  auto attributes() const { return std::tie(axis, is_log); }
};

/// (gradient, output).
struct SoftmaxGrad {
  static constexpr std::string_view kName = "softmax_grad";
  int64_t axis;
  bool is_log;
  auto attributes() const { return std::tie(axis, is_log); }
};

/// (logits [N, C], int64 classes [N]) to the loss of each row.
struct CrossEntropy {
  static constexpr std::string_view kName = "cross_entropy";
  int64_t ignore_index;
  auto attributes() const { return std::tie(ignore_index); }
};

/// (logits, classes, gradient [N]).
struct CrossEntropyGrad {
  static constexpr std::string_view kName = "cross_entropy_grad";
  int64_t ignore_index;
  auto attributes() const { return std::tie(ignore_index); }
};

/// (x [, weight [, bias]]) over the last axis: layer norm if `is_centered`, else RMS norm.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  bool is_centered;
  double eps;
  auto attributes() const { return std::tie(is_centered, eps); }
};

/// (gradient, x [, weight]) to the gradient of x, and x normalised.
struct NormalizeGrad {
  static constexpr std::string_view kName = "normalize_grad";
  bool is_centered;
  double eps;
  auto attributes() const { return std::tie(is_centered, eps); }
};

/// (dense x, int64 places [T, J], weights [T, J]), the last two contiguous. Along the axis, element
/// j of the result is the sum over t of weights[t][j] times x[places[t][j]]. T is not 0, and no
/// kernel checks the places.
struct Blend {
  static constexpr std::string_view kName = "blend";
  int64_t axis;
  auto attributes() const { return std::tie(axis); }
};

/// (dense gradient, places, weights) to the gradient of an x that has `size` along the axis.
struct BlendGrad {
  static constexpr std::string_view kName = "blend_grad";
  int64_t axis;
  int64_t size;
  auto attributes() const { return std::tie(axis, size); }
};

/// (x, int64 index, source) as for Scatter. Each place gets the Prod, Max or Min of its own element
/// and of those that are sent there.
struct ScatterFold {
  static constexpr std::string_view kName = "scatter_fold";
  int64_t axis;
  Fold fold;
  auto attributes() const { return std::tie(axis, fold); }
};

struct AttentionSettings {
  double scale;
  bool is_causal;
  /// Adds an operand: scores to add, [batch..., L, S].
  bool has_mask;
  /// If not 0, adds a last operand: the key of a Random [batch..., L, S] that drops where below it.
  double dropout;

  auto attributes() const { return std::tie(scale, is_causal, has_mask, dropout); }
};

/// (query, key, value, ...) to the result, and [batch..., L, 2]: each query's largest score and the
/// reciprocal of its sum of exponentials, which have no gradient.
struct Attention {
  static constexpr std::string_view kName = "attention";
  AttentionSettings settings;
  auto attributes() const { return std::tie(settings); }
};

/// (gradient, result, statistics, query, key, value, ...) to the gradients of the last three.
struct AttentionGrad {
  static constexpr std::string_view kName = "attention_grad";
  AttentionSettings settings;
  auto attributes() const { return std::tie(settings); }
};

struct Region;

/// What fusion makes. It is never differentiated.
struct Fused {
  static constexpr std::string_view kName = "fused";
  std::shared_ptr<const Region> region;
  auto attributes() const { return std::tie(region); }
};

}  // namespace tensel::prim

namespace tensel {

using Primitive =
    std::variant<prim::Reshape, prim::Permute, prim::Broadcast, prim::Slice, prim::Split,
                 prim::Restride, prim::Relayout, prim::Concat, prim::Pad, prim::Elementwise,
                 prim::Map, prim::HostCall, prim::Reduce, prim::ArgReduce, prim::Cumulative,
                 prim::ArgSort, prim::Gather, prim::Scatter, prim::Iota, prim::Random, prim::MatMul,
                 prim::Conv, prim::ConvInputGrad, prim::ConvWeightGrad, prim::MaxPool,
                 prim::Softmax, prim::SoftmaxGrad, prim::CrossEntropy, prim::CrossEntropyGrad,
                 prim::Normalize, prim::NormalizeGrad, prim::Blend, prim::BlendGrad,
                 prim::ScatterFold, prim::Attention, prim::AttentionGrad, prim::Fused>;

/// A program over operands of one shape, alone or joined to an anchor.
///
/// After a product (see `takes_epilogue`), the operands are the anchor's and then the program's,
/// whose input 0 is the product and has no operand. Before a Reduce, the program's last output is
/// what is reduced, and the last output operand receives the reduction.
struct prim::Region {
  std::optional<Primitive> anchor;
  Program program;
};

template <class P, class... Kinds>
concept OneOf = (std::same_as<P, Kinds> || ...);

template <class P>
concept ViewPrimitive = OneOf<P, prim::Reshape, prim::Permute, prim::Broadcast, prim::Slice,
                              prim::Split, prim::Restride>;

template <class P>
concept AssembledPrimitive = OneOf<P, prim::Relayout, prim::Concat, prim::Pad>;

template <class P>
concept CompositePrimitive =
    OneOf<P, prim::Softmax, prim::SoftmaxGrad, prim::CrossEntropy, prim::CrossEntropyGrad,
          prim::Normalize, prim::NormalizeGrad, prim::Blend, prim::BlendGrad, prim::ScatterFold,
          prim::Attention, prim::AttentionGrad>;

/// True for the products, which have two operands and can run a program on each finished tile.
bool takes_epilogue(const Primitive& primitive);

/// True if it runs a user's function, which may do more than compute, and which no cache may keep.
inline bool calls_user(const Primitive& primitive) {
  return std::holds_alternative<prim::Map>(primitive) ||
         std::holds_alternative<prim::HostCall>(primitive);
}

Primitive make_fused(std::optional<Primitive> anchor, Program program);

/// The anchor of a Fused that has one, and else the primitive itself.
const Primitive& anchor_of(const Primitive& primitive);

/// A name for messages, such as "add" or "matmul | add relu".
std::string name_of(const Primitive& primitive);
bool same_primitive(const Primitive& a, const Primitive& b);
void mix_hash(uint64_t& hash, const Primitive& primitive);

}  // namespace tensel
