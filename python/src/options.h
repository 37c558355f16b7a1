// Options that PyTorch spells as strings, shared by the functions and the layers.
#pragma once

#include <tensel/ops.h>

#include "convert.h"

namespace tensel::python {

inline Reduction to_reduction(nb::handle name) {
  return static_cast<Reduction>(to_choice(name, "reduction", {"none", "mean", "sum", "batchmean"}));
}
TENSEL_CONVERSION(Reduction, to_reduction, "str", is_str);

inline GeluApproximation to_approximation(nb::handle name) {
  return static_cast<GeluApproximation>(to_choice(name, "approximate", {"none", "tanh"}));
}
TENSEL_CONVERSION(GeluApproximation, to_approximation, "str", is_str);

inline Nonlinearity to_nonlinearity(nb::handle name) {
  return static_cast<Nonlinearity>(to_choice(name, "nonlinearity", {"tanh", "relu"}));
}
TENSEL_CONVERSION(Nonlinearity, to_nonlinearity, "str", is_str);

inline PadMode to_pad_mode(nb::handle name) {
  const size_t choice = to_choice(name, "the padding mode",
                                  {"constant", "reflect", "replicate", "circular", "zeros"});
  return choice == 4 ? PadMode::Constant : static_cast<PadMode>(choice);
}
TENSEL_CONVERSION(PadMode, to_pad_mode, "str", is_str);

inline InterpolateMode to_interpolate_mode(nb::handle name) {
  return static_cast<InterpolateMode>(to_choice(
      name, "mode", {"nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic"}));
}
TENSEL_CONVERSION(InterpolateMode, to_interpolate_mode, "str", is_str);

/// A convolution's padding: amounts, "valid" or "same".
struct ConvPadding {
  IntList amounts = 0;
  bool same = false;
};
inline bool is_conv_padding(nb::handle object) { return is_ints(object) || is_str(object); }
inline ConvPadding to_conv_padding(nb::handle object) {
  if (!is_str(object)) return {.amounts = to_dims(object)};
  return {.same = to_choice(object, "padding", {"valid", "same"}) == 1};
}
TENSEL_CONVERSION(ConvPadding, to_conv_padding, "_int | Sequence[_int] | str", is_conv_padding);

using OptionalReals = std::optional<std::vector<double>>;

inline InterpolateOptions interpolate_options(const Axes& size, const OptionalReals& scale_factor,
                                              InterpolateMode mode,
                                              std::optional<bool> align_corners) {
  return {size, scale_factor.value_or(std::vector<double>()), mode, align_corners.value_or(false)};
}

}  // namespace tensel::python
