#include "primitives/primitive.h"

#include <array>
#include <bit>

namespace tensel {
namespace {

template <class T>
concept HasAttributes = requires(const T& value) { value.attributes(); };

using RegionPointer = std::shared_ptr<const prim::Region>;

template <class T>
bool same_attribute(const T& a, const T& b) {
  if constexpr (HasAttributes<T>) {
    return std::apply(
        [&](const auto&... left) {
          return std::apply(
              [&](const auto&... right) { return (same_attribute(left, right) && ...); },
              b.attributes());
        },
        a.attributes());
  } else if constexpr (std::same_as<T, RegionPointer>) {
    return a->program == b->program && a->anchor.has_value() == b->anchor.has_value() &&
           (!a->anchor || same_primitive(*a->anchor, *b->anchor));
  } else {
    return a == b;
  }
}

/// Attributes that are left out only make collisions a little likelier.
template <class T>
void mix_attribute(uint64_t& hash, const T& value) {
  if constexpr (HasAttributes<T>) {
    std::apply([&](const auto&... parts) { (mix_attribute(hash, parts), ...); },
               value.attributes());
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    mix_hash(hash, static_cast<uint64_t>(value));
  } else if constexpr (std::same_as<T, double>) {
    mix_hash(hash, std::bit_cast<uint64_t>(value));
  } else if constexpr (std::same_as<T, Dims>) {
    for (const int64_t entry : value) mix_attribute(hash, entry);
  }
}

std::string fold_name(prim::Fold fold) {
  return std::array{"sum", "prod", "max", "min"}[static_cast<size_t>(fold)];
}

std::string name(const auto& primitive) { return std::string(primitive.kName); }
std::string name(const prim::Elementwise& p) { return std::string(to_string(p.op)); }
std::string name(const prim::Reduce& p) { return fold_name(p.fold); }
std::string name(const prim::ArgReduce& p) { return "arg" + fold_name(p.fold); }
std::string name(const prim::Cumulative& p) { return "cum" + fold_name(p.fold); }
std::string name(const prim::Softmax& p) { return p.is_log ? "log_softmax" : "softmax"; }
std::string name(const prim::Normalize& p) { return p.is_centered ? "layer_norm" : "rms_norm"; }
std::string name(const prim::Fused& p) {
  const std::optional<Primitive>& anchor = p.region->anchor;
  std::string program = to_string(p.region->program);
  if (!anchor) return program;
  return takes_epilogue(*anchor) ? name_of(*anchor) + " | " + program
                                 : program + " | " + name_of(*anchor);
}

}  // namespace

bool takes_epilogue(const Primitive& primitive) {
  return std::holds_alternative<prim::MatMul>(primitive) ||
         std::holds_alternative<prim::Conv>(primitive) ||
         std::holds_alternative<prim::ConvInputGrad>(primitive);
}

Primitive make_fused(std::optional<Primitive> anchor, Program program) {
  return prim::Fused{
      std::make_shared<prim::Region>(prim::Region{std::move(anchor), std::move(program)})};
}

const Primitive& anchor_of(const Primitive& primitive) {
  const auto* fused = std::get_if<prim::Fused>(&primitive);
  return fused != nullptr && fused->region->anchor ? *fused->region->anchor : primitive;
}

std::string name_of(const Primitive& primitive) {
  return std::visit([](const auto& p) { return name(p); }, primitive);
}

bool same_primitive(const Primitive& a, const Primitive& b) {
  return a.index() == b.index() &&
         std::visit([&]<class P>(const P& p) { return same_attribute(p, *std::get_if<P>(&b)); }, a);
}

void mix_hash(uint64_t& hash, const Primitive& primitive) {
  mix_hash(hash, uint64_t{primitive.index()});
  std::visit([&](const auto& p) { mix_attribute(hash, p); }, primitive);
}

}  // namespace tensel
