#include "ops/saved_values.h"

namespace tensel {
namespace {

constexpr uint32_t kAll = ~0U;
constexpr SavedValues kOutput{0, 1};

struct Table {
  std::span<const Edge> edges;

  /// Each factor's gradient reads the other.
  SavedValues product() const { return {(edges[0] ? 2U : 0U) | (edges[1] ? 1U : 0U), 0}; }

  template <class P>
  SavedValues operator()(const P& /*p*/) const {
    if constexpr (OneOf<P, prim::MatMul, prim::Conv, prim::ConvInputGrad, prim::ConvWeightGrad>)
      return product();
    if constexpr (OneOf<P, prim::Gather, prim::Scatter>) return {2, 0};
    if constexpr (OneOf<P, prim::Blend, prim::BlendGrad>) return {edges[2] ? 7U : 6U, 0};
    return {ViewPrimitive<P> || AssembledPrimitive<P> ? 0 : kAll, 0};
  }
  SavedValues operator()(const prim::Reduce& p) const {
    return p.fold == prim::Fold::Sum ? SavedValues{} : SavedValues{1, 1};
  }
  SavedValues operator()(const prim::Cumulative& p) const {
    return p.fold == prim::Fold::Sum ? SavedValues{} : SavedValues{1, 1};
  }
  SavedValues operator()(const prim::MaxPool& /*p*/) const { return {0, 2}; }
  SavedValues operator()(const prim::Softmax& /*p*/) const { return kOutput; }
  SavedValues operator()(const prim::Normalize& /*p*/) const { return {3, 0}; }
  SavedValues operator()(const prim::Attention& /*p*/) const { return {kAll, kAll}; }
  SavedValues operator()(const prim::Elementwise& p) const {
    switch (p.op) {
      case Op::Cast:
      case Op::Neg:
      case Op::Sign:
      case Op::Floor:
      case Op::Ceil:
      case Op::Trunc:
      case Op::Round:
      case Op::Add:
      case Op::Sub:
      case Op::FloorDiv:
      case Op::TruncDiv: return {};
      case Op::Sqrt:
      case Op::Rsqrt:
      case Op::Exp:
      case Op::Exp2:
      case Op::Tan:
      case Op::Tanh:
      case Op::Sigmoid:
      case Op::Relu: return kOutput;
      case Op::Mul:
      case Op::MulAdd: return product();
      case Op::Div: return {edges[1] ? 3U : 2U, 0};
      case Op::Select: return {1, 0};
      case Op::Lerp:
      case Op::MovingAverage: return {edges[2] ? 7U : 4U, 0};
      default: return {kAll, 0};
    }
  }
};

}  // namespace

SavedValues values_to_save(const Primitive& primitive, std::span<const Edge> edges) {
  return std::visit(Table{edges}, primitive);
}

}  // namespace tensel
