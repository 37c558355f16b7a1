// Small codes stored side by side in words.

#include <bit>

#include "core/arithmetic.h"
#include "onnx/operators/arguments.h"

namespace tensel::onnx {
namespace {

/// Numbers that are written with `count` digits, the least significant first.
struct Numerals {
  int64_t radix;
  int64_t count;

  /// The value of each digit's place, in the narrowest dtype that holds the numbers.
  Tensor places(Device device) const {
    std::vector<int64_t> powers{1};
    while (std::ssize(powers) < count) powers.push_back(powers.back() * radix);
    return tensor(powers, {powers.back() <= 256 / radix ? uint8 : int64, device});
  }

  /// Reads the last axis as digits, filling up the last number with zeros.
  Tensor read(const Tensor& digits) const {
    const int64_t numbers = ceil_div(digits.size(-1), count);
    const Tensor weights = places(digits.device());
    const Tensor whole = pad_axis(digits, -1, 0, numbers * count - digits.size(-1));
    return sum(unflatten(whole, -1, {numbers, count}).to(weights.dtype()) * weights, -1)
        .to(weights.dtype());
  }

  /// The uint8 digits of the numbers along the last axis.
  Tensor write(const Tensor& numbers) const {
    const Tensor weights = places(numbers.device());
    const Tensor column = numbers.to(weights.dtype()).unsqueeze(-1);
    if (count == 1) return numbers.to(uint8);
    const Tensor digits = radix == 2
                              ? bitwise_right_shift(column, arange(count, options_of(column))) & 1
                              : floor_divide(column, weights) % radix;
    return digits.to(uint8).flatten(-2);
  }
};

/// A group of codes is one number, which takes a field of bits.
struct Packing {
  Numerals group;
  Numerals field;
};

Packing read_packing(const Context& context) {
  if (context.has_attribute("bits")) {
    const int64_t bits = context.int_attribute("bits");
    require<ValueError>(!context.has_attribute("radix") && !context.has_attribute("group_size"),
                        "give 'bits', or 'radix' and 'group_size', not both");
    require<ValueError>(bits >= 1 && bits <= 8, "'bits' must be from 1 to 8, got {}", bits);
    return {{int64_t{1} << bits, 1}, {2, bits}};
  }
  const int64_t radix = context.int_attribute("radix");
  const int64_t size = context.int_attribute("group_size");
  require<ValueError>(radix >= 2 && radix <= 256 && size > 0,
                      "'radix' must be from 2 to 256 and 'group_size' positive, got {} and {}",
                      radix, size);
  int64_t values = 1;
  for (int64_t i = 0; i < size; ++i, values *= radix)
    require<ValueError>(values <= INT64_MAX / radix, "{}^{} must fit in int64", radix, size);
  const auto bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(values - 1)));
  return {{radix, size}, {2, bits}};
}

Numerals word_of(DType dtype) {
  require<TypeError>(dtype == uint8 || dtype == uint32, "words must be uint8 or uint32, got {}",
                     dtype);
  return {2, dtype == uint8 ? 8 : 32};
}

void pack(Context& context) {
  const Tensor& codes = context.input(0);
  require<TypeError>(codes.dtype() == uint8, "the codes must be uint8, got {}", codes.dtype());
  const int64_t axis = axis_attribute(context, codes.dim(), -1);
  const DType dtype = context.dtype_attribute("output_type", uint8);
  const auto [group, field] = read_packing(context);
  const Tensor bits = field.write(group.read(movedim(codes, axis, -1)));
  context.set_output(movedim(word_of(dtype).read(bits).to(dtype), -1, axis));
}

void unpack(Context& context) {
  const Tensor& words = context.input(0);
  const Numerals word = word_of(words.dtype());
  const int64_t axis = axis_attribute(context, words.dim(), -1);
  const int64_t count = host_int(context, 1);
  const auto [group, field] = read_packing(context);
  const int64_t groups = ceil_div(checked_numel("unpack", {count}), group.count);
  const int64_t bit_count = checked_numel("unpack", {groups, field.count});
  require<ShapeError>(words.size(axis) == ceil_div(bit_count, word.count),
                      "{} codes take {} words, got {}", count, ceil_div(bit_count, word.count),
                      words.size(axis));
  const Tensor bits = word.write(movedim(words, axis, -1)).narrow(-1, 0, bit_count);
  context.set_output(movedim(group.write(field.read(bits)).narrow(-1, 0, count), -1, axis));
}

}  // namespace

Operators packing_operators() {
  static constexpr Operator kTable[] = {
      {"Pack", 29, pack, "s", "axis bits group_size output_type radix"},
      {"Unpack", 29, unpack, "sh", "axis bits group_size radix"},
  };
  return kTable;
}

}  // namespace tensel::onnx
