// DequantizePacked: GGUF's formats, in which a block of a few bytes holds its own scales.

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/check.h"
#include "core/element.h"
#include "onnx/operators/quantization.h"
#include "tensel/ops/creation.h"

namespace tensel::onnx {
namespace {

using Bytes = const uint8_t*;

float half_at(Bytes b) { return Float16{static_cast<uint16_t>(b[0] | b[1] << 8)}.widen(); }

float float_at(Bytes b) {
  return std::bit_cast<float>(static_cast<uint32_t>(b[0] | b[1] << 8 | b[2] << 16 | b[3] << 24));
}

/// Code `i` of `bits` bits. Each run of `run` bytes holds that many consecutive codes in its lowest
/// bits, the next ones in the bits above, and so on.
int code(Bytes b, int i, int bits, int run) {
  const int planes = 8 / bits;
  return b[i / (run * planes) * run + i % run] >> (i / run % planes * bits) & ((1 << bits) - 1);
}

int signed_byte(uint8_t byte) { return static_cast<int8_t>(byte); }
int five_bits(Bytes b, int i) { return code(b + 4, i, 4, 16) | code(b, i, 1, 1) << 4; }
float times(float scale, int steps) { return scale * static_cast<float>(steps); }

/// Q4_K and Q5_K, whose eight groups each have a scale and a minimum of six bits.
float grouped_affine(Bytes b, int i, int steps) {
  const int group = i / 32;
  const auto six_bits = [&](int which) {
    const Bytes low = b + 4 + 4 * which;
    return group < 4 ? low[group] & 63
                     : (b[8 + group] >> 4 * which & 15) | low[group - 4] >> 6 << 4;
  };
  return times(times(half_at(b), six_bits(0)), steps) - times(half_at(b + 2), six_bits(1));
}

/// Five digits of base 3 in each of 32 and then 16 bytes, and four in each of the last 4.
int ternary_digit(Bytes b, int i) {
  constexpr int kPowers[] = {1, 3, 9, 27, 81};
  const int first = i < 160 ? 0 : i < 240 ? 32 : 48;
  const int run = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int place = i - 5 * first;
  return (b[first + place % run] * kPowers[place / run] & 255) * 3 / 256;
}

/// Half the value of an unsigned float with 4 bits of exponent and 3 of mantissa.
float halved_byte_float(uint8_t byte) {
  if (byte == 127) return 0;
  const int exponent = byte >> 3 & 15;
  return std::ldexp(static_cast<float>((byte & 7) + (exponent > 0 ? 8 : 0)),
                    std::max(exponent, 1) - 11);
}

constexpr int kUnevenSteps[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                1,    13,   25,  38,  53,  69,  89,  113};
constexpr int kDoubledFloat4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

struct Format {
  std::string_view name;
  int elements;
  int bytes;
  /// Element `i` of a block.
  float (*decode)(Bytes b, int i);
};

constexpr Format kFormats[] = {
    {"gguf:q1_0", 128, 18,
     [](Bytes b, int i) { return times(half_at(b), 2 * code(b + 2, i, 1, 1) - 1); }},
    {"gguf:q2_0", 64, 18,
     [](Bytes b, int i) { return times(half_at(b), code(b + 2, i, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18,
     [](Bytes b, int i) { return times(half_at(b), code(b + 2, i, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](Bytes b, int i) { return times(half_at(b), code(b + 4, i, 4, 16)) + half_at(b + 2); }},
    {"gguf:q5_0", 32, 22,
     [](Bytes b, int i) { return times(half_at(b), five_bits(b + 2, i) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](Bytes b, int i) { return times(half_at(b), five_bits(b + 4, i)) + half_at(b + 2); }},
    {"gguf:q8_0", 32, 34, [](Bytes b, int i) { return times(half_at(b), signed_byte(b[2 + i])); }},
    {"gguf:q8_1", 32, 36, [](Bytes b, int i) { return times(half_at(b), signed_byte(b[4 + i])); }},
    {"gguf:q2_k", 256, 84,
     [](Bytes b, int i) {
       return times(times(half_at(b + 80), b[i / 16] & 15), code(b + 16, i, 2, 32)) -
              times(half_at(b + 82), b[i / 16] >> 4);
     }},
    {"gguf:q3_k", 256, 110,
     [](Bytes b, int i) {
       const int scale = code(b + 96, i / 16, 4, 8) | code(b + 104, i / 16, 2, 4) << 4;
       const int steps = code(b + 32, i, 2, 32) | code(b, i, 1, 32) << 2;
       return times(times(half_at(b + 108), scale - 32), steps - 4);
     }},
    {"gguf:q4_k", 256, 144,
     [](Bytes b, int i) { return grouped_affine(b, i, code(b + 16, i, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](Bytes b, int i) {
       return grouped_affine(b, i, code(b + 48, i, 4, 32) | code(b + 16, i, 1, 32) << 4);
     }},
    {"gguf:q6_k", 256, 210,
     [](Bytes b, int i) {
       const int steps = code(b, i, 4, 64) | code(b + 128, i, 2, 32) << 4;
       return times(times(half_at(b + 208), signed_byte(b[192 + i / 16])), steps - 32);
     }},
    {"gguf:q8_k", 256, 292,
     [](Bytes b, int i) { return times(float_at(b), signed_byte(b[4 + i])); }},
    {"gguf:iq4_nl", 32, 18,
     [](Bytes b, int i) { return times(half_at(b), kUnevenSteps[code(b + 2, i, 4, 16)]); }},
    {"gguf:iq4_xs", 256, 136,
     [](Bytes b, int i) {
       const int scale = code(b + 4, i / 32, 4, 1) | code(b + 2, i / 32, 2, 1) << 4;
       return times(times(half_at(b), scale - 32), kUnevenSteps[code(b + 8, i, 4, 16)]);
     }},
    {"gguf:tq1_0", 256, 54,
     [](Bytes b, int i) { return times(half_at(b + 52), ternary_digit(b, i) - 1); }},
    {"gguf:tq2_0", 256, 66,
     [](Bytes b, int i) { return times(half_at(b + 64), code(b, i, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17,
     [](Bytes b, int i) {
       return times(std::ldexp(1.0f, b[0] - 128), kDoubledFloat4[code(b + 1, i, 4, 16)]);
     }},
    {"gguf:nvfp4", 64, 36,
     [](Bytes b, int i) {
       return times(halved_byte_float(b[i / 16]), kDoubledFloat4[code(b + 4, i, 4, 8)]);
     }},
};

}  // namespace

void dequantize_packed(Context& context) {
  const std::string_view name = context.string_attribute("format");
  const Format* format = std::ranges::find(kFormats, name, &Format::name);
  require<ValueError>(format != std::end(kFormats), "the format '{}' is not supported", name);
  const DType dtype = context.dtype_attribute("output_dtype", float32);
  require<TypeError>(is_floating_point(dtype), "the output must be floating-point, got {}", dtype);
  const Shape shape = context.ints_attribute("shape");
  const int64_t blocks = checked_numel("DequantizePacked", shape) / format->elements;
  require<ShapeError>(!shape.empty() && shape.back() % format->elements == 0,
                      "'shape' must end in a multiple of {}, got {}", format->elements, shape);
  const Tensor& x = context.input(0);
  require<ShapeError>(x.dtype() == uint8 && x.shape() == Shape{blocks * format->bytes},
                      "the input must be uint8 [{}], got {} {}", blocks * format->bytes, x.dtype(),
                      x.shape());
  const std::vector<uint8_t> bytes = x.to_vector<uint8_t>();
  std::vector<float> values;
  values.reserve(shape.product());
  for (int64_t block = 0; block < blocks; ++block) {
    for (int i = 0; i < format->elements; ++i)
      values.push_back(format->decode(bytes.data() + block * format->bytes, i));
  }
  context.set_output(tensor(values, shape, {dtype, x.device()}));
}

}  // namespace tensel::onnx
