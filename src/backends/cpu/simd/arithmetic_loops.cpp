// The loops that take an instruction or two for each vector.

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/arithmetic_loops.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

template <class V>
V negate(V x) {
  return hn::Neg(x);
}
template <class V>
V absolute(V x) {
  return hn::Abs(x);
}
template <class V>
V sign(V x) {
  return hn::IfThenElseZero(hn::Gt(hn::Abs(x), like(x, 0)), hn::CopySign(like(x, 1), x));
}
template <class V>
V round_down(V x) {
  return hn::Floor(x);
}
template <class V>
V round_up(V x) {
  return hn::Ceil(x);
}
template <class V>
V truncate(V x) {
  return hn::Trunc(x);
}
template <class V>
V cube(V x) {
  return x * x * x;
}
template <class V>
V root(V x) {
  return hn::Sqrt(x);
}
template <class V>
V inverse_root(V x) {
  return like(x, 1) / hn::Sqrt(x);
}

template <class V>
V round_to_even(V x) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4) return hn::Round(x);
  // Adding the first power of two with no fraction bits rounds in the default mode.
  const V whole = like(x, sizeof(hn::TFromV<V>) == 4 ? 0x1p23 : 0x1p52);
  const V magnitude = hn::Abs(x);
  return hn::IfThenElse(hn::Lt(magnitude, whole), hn::CopySign(magnitude + whole - whole, x), x);
}

template <class V>
V add(V a, V b) {
  return a + b;
}
template <class V>
V subtract(V a, V b) {
  return a - b;
}
template <class V>
V multiply(V a, V b) {
  return a * b;
}
template <class V>
V divide(V a, V b) {
  return a / b;
}
template <class V>
V smaller(V a, V b) {
  return hn::Min(a, b);
}
template <class V>
V larger(V a, V b) {
  return hn::Max(a, b);
}
template <class V>
V relu_grad(V g, V y) {
  return hn::IfThenZeroElse(hn::Le(y, like(y, 0)), g);
}
template <class V>
V sigmoid_grad(V g, V y) {
  return g * (like(y, 1) - y) * y;
}
template <class V>
V tanh_grad(V g, V y) {
  return g * hn::NegMulAdd(y, y, like(y, 1));
}
template <class V>
V multiply_add(V a, V b, V c) {
  return hn::MulAdd(a, b, c);
}

/// Works from the nearer end, so that weights 0 and 1 give the ends exactly.
template <class V>
V lerp(V start, V end, V weight) {
  const auto is_near_start = hn::Lt(hn::Abs(weight), like(weight, 0.5));
  return hn::MulAdd(weight - hn::IfThenZeroElse(is_near_start, like(weight, 1)), end - start,
                    hn::IfThenElse(is_near_start, start, end));
}

/// Multiplying is faster than dividing, and 6 times a sixth still rounds to 1.
template <class V>
V hard_swish(V x) {
  return x * (at_most(relu(x + like(x, 3)), like(x, 6)) * like(x, 1.0 / 6));
}

template <class V>
V moving_average(V average, V value, V weight) {
  const V result = hn::MulAdd(weight, value, hn::NegMulAdd(weight, average, average));
  return hn::IfThenZeroElse(
      hn::Lt(hn::Abs(result), like(result, std::numeric_limits<hn::TFromV<V>>::min())), result);
}

template <class T>
struct Choose {
  HWY_INLINE T operator()(uint8_t condition, T a, T b) const {
    const T mask = condition != 0 ? static_cast<T>(-1) : T{0};
    return (a & mask) | (b & ~mask);
  }
};

using Floats = Vec<float>;

template <Op kOp, class V>
auto compare(V a, V b) {
  if constexpr (kOp == Op::Equal) return hn::Eq(a, b);
  if constexpr (kOp == Op::NotEqual) return hn::Not(hn::Eq(a, b));
  if constexpr (kOp == Op::Less) return hn::Lt(a, b);
  if constexpr (kOp == Op::LessEqual) {
    if constexpr (std::is_integral_v<hn::TFromV<V>>) {
      return hn::Not(hn::Lt(b, a));
    } else {
      return hn::Le(a, b);
    }
  }
}

/// Calls `find` with a comparison as its template argument.
template <class Find>
Loop with_comparison(Op op, Find find) {
  if (op == Op::Equal) return find.template operator()<Op::Equal>();
  if (op == Op::NotEqual) return find.template operator()<Op::NotEqual>();
  return op == Op::Less ? find.template operator()<Op::Less>()
                        : find.template operator()<Op::LessEqual>();
}

// Left to the compiler, loops between bools and float32 use vectors of a granule of bytes alone.

using Flags = hn::Rebind<uint8_t, Tag<float>>;

/// Stores a granule of bytes, given `words(i)`: the int32 from element i on, each in [0, 255].
HWY_INLINE void store_bytes(uint8_t* out, const auto& words) {
#if HWY_TARGET == HWY_AVX2
  // Both vectors at once, where Highway would narrow each.
  const __m256i halves = _mm256_packs_epi32(words(0).raw, words(8).raw);
  const __m128i bytes =
      _mm_packus_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm_shuffle_epi32(bytes, 0b11'01'10'00));
#else
  for (int64_t i = 0; i < kGranule; i += kLanes<float>)
    hn::StoreU(hn::DemoteTo(Flags(), words(i)), Flags(), out + i);
#endif
}

/// With `kOfMagnitude`, the first operand loses its sign.
template <class T, Op kOp, bool kOfMagnitude = false>
HWY_FLATTEN void comparison_loop(const Stream& result, const LoopOperands& operands, int64_t rows,
                                 int64_t granules) {
  for_each_granule<uint8_t, T>(
      result, operands, rows, granules,
      [](uint8_t* out, const T* a, const T* b, auto... /*unused*/) HWY_ATTR {
        const Tag<int32_t> words;
        const auto holds = [&](int64_t i) HWY_ATTR {
          const Vec<T> first = kOfMagnitude ? hn::Abs(load(a + i)) : load(a + i);
          return hn::BitCast(words, hn::VecFromMask(Tag<T>(), compare<kOp>(first, load(b + i))));
        };
        store_bytes(out, [&](int64_t i) HWY_ATTR {
          if constexpr (sizeof(T) == 8) {
            return hn::And(ConcatEven(words, holds(i + kLanes<T>), holds(i)), splat<int32_t>(1));
          } else {
            return hn::And(holds(i), splat<int32_t>(1));
          }
        });
      });
}

template <class T>
Loop find_vector_comparison(Op op) {
  if constexpr (kLanes<int32_t> == 1) {
    return find_comparison<T>(op);
  } else {
    return with_comparison(op, []<Op kOp> { return comparison_loop<T, kOp>; });
  }
}

/// For any elements of four bytes, which it only moves.
HWY_FLATTEN void select_loop(const Stream& result, const LoopOperands& operands, int64_t rows,
                             int64_t granules) {
  using T = uint32_t;
  for_each_granule<T, uint8_t, T>(
      result, operands, rows, granules,
      [](T* out, const uint8_t* flags, const T* yes, const T* no, auto /*unused*/) HWY_ATTR {
        for (int64_t i = 0; i < kGranule; i += kLanes<T>) {
          const auto fails =
              hn::Eq(hn::PromoteTo(Tag<T>(), hn::LoadU(Flags(), flags + i)), splat<T>(0));
          store(hn::IfThenElse(fails, load(no + i), load(yes + i)), out + i);
        }
      });
}

// Which operands repeat one value.
constexpr uint32_t kNone = 0, kFirst = 1, kSecond = 2, kThird = 4, kFourth = 8;

template <class T, size_t kArity, auto kFunction, uint32_t... kCases>
constexpr Loop common_loop() {
  if constexpr (std::is_same_v<T, float>) {
    return cheap_loop<kArity, kFunction, kNone, kCases...>;
  } else {
    return vector_loop<T, kArity, kFunction>;
  }
}

template <class T>
Loop find_float_loop(Op op) {
  using V = Vec<T>;
  if (is_comparison(op)) return find_vector_comparison<T>(op);
  switch (op) {
    case Op::Neg: return common_loop<T, 1, negate<V>>();
    case Op::Abs: return common_loop<T, 1, absolute<V>>();
    case Op::Sign: return vector_loop<T, 1, sign<V>>;
    case Op::Floor: return vector_loop<T, 1, round_down<V>>;
    case Op::Ceil: return vector_loop<T, 1, round_up<V>>;
    case Op::Trunc: return vector_loop<T, 1, truncate<V>>;
    case Op::Round: return common_loop<T, 1, round_to_even<V>>();
    case Op::Cube: return vector_loop<T, 1, cube<V>>;
    case Op::Sqrt: return vector_loop<T, 1, root<V>>;
    case Op::Rsqrt: return vector_loop<T, 1, inverse_root<V>>;
    case Op::Relu: return common_loop<T, 1, relu<V>>();
    case Op::HardSwish: return vector_loop<T, 1, hard_swish<V>>;
    case Op::Add: return common_loop<T, 2, add<V>, kFirst, kSecond>();
    case Op::Sub: return common_loop<T, 2, subtract<V>, kFirst, kSecond>();
    case Op::Mul: return common_loop<T, 2, multiply<V>, kFirst, kSecond>();
    case Op::Div: return vector_loop<T, 2, divide<V>>;
    case Op::Min: return common_loop<T, 2, minimum<V>, kSecond>();
    case Op::Max: return common_loop<T, 2, maximum<V>, kSecond>();
    case Op::ReluGrad: return common_loop<T, 2, relu_grad<V>>();
    case Op::SigmoidGrad: return vector_loop<T, 2, sigmoid_grad<V>>;
    case Op::TanhGrad: return vector_loop<T, 2, tanh_grad<V>>;
    case Op::MulAdd: return common_loop<T, 3, multiply_add<V>, kSecond | kThird>();
    case Op::Lerp: return vector_loop<T, 3, lerp<V>>;
    case Op::MovingAverage: return vector_loop<T, 3, moving_average<V>>;
    default: return nullptr;
  }
}

using Indices = Vec<int64_t>;

/// A count that is negative or past the last bit shifts everything out.
auto is_in_word(Indices count) {
  return hn::Eq(hn::AndNot(splat<int64_t>(63), count), splat<int64_t>(0));
}
Indices shift_left(Indices x, Indices count) {
  const Tag<uint64_t> bits;
  const auto moved = hn::BitCast(bits, x) << hn::BitCast(bits, count & splat<int64_t>(63));
  return hn::IfThenElseZero(is_in_word(count), hn::BitCast(Tag<int64_t>(), moved));
}
Indices shift_right(Indices x, Indices count) {
  return x >> hn::IfThenElse(is_in_word(count), count, splat<int64_t>(63));
}

struct WrappingProduct {
  HWY_INLINE uint64_t operator()(uint64_t a, uint64_t b, uint64_t /*unused*/) const {
    return a * b;
  }
};

/// What indices are put through most, and what the baseline has no instruction for.
Loop find_index_loop(Op op) {
  using T = int64_t;
  if (is_comparison(op)) return find_vector_comparison<T>(op);
  if (op == Op::Mul) return scalar_loop<uint64_t, uint64_t, uint64_t, WrappingProduct>;
  if (op == Op::ShiftLeft) return vector_loop<T, 2, shift_left>;
  if (op == Op::ShiftRight) return vector_loop<T, 2, shift_right>;
  if (op == Op::Add) return vector_loop<T, 2, add<Indices>>;
  if (op == Op::Min) return vector_loop<T, 2, smaller<Vec<T>>>;
  return op == Op::Max ? vector_loop<T, 2, larger<Vec<T>>> : nullptr;
}

/// Any byte but 0 is true.
template <Op kOp>
HWY_FLATTEN void logical_loop(const Stream& result, const LoopOperands& operands, int64_t rows,
                              int64_t granules) {
  const auto combine = [](auto tag, uint8_t* out, const uint8_t* a, const uint8_t* b) HWY_ATTR {
    const auto one = hn::Set(tag, 1);
    const auto x = hn::Min(hn::LoadU(tag, a), one), y = hn::Min(hn::LoadU(tag, b), one);
    hn::StoreU(kOp == Op::And  ? hn::And(x, y)
               : kOp == Op::Or ? hn::Or(x, y)
                               : hn::Xor(x, kOp == Op::Not ? one : y),
               tag, out);
  };
  const Stream a = *operands[0], b = *operands[1];
  const bool is_flat = a.granule_step != 0 && b.granule_step != 0;
  const hn::CappedTag<uint8_t, kGranule> narrow;
  for (int64_t row = 0; row < rows; ++row) {
    const auto start = [row](const Stream& stream) {
      return reinterpret_cast<uint8_t*>(stream.data + row * stream.row_step);
    };
    uint8_t *out = start(result), *x = start(a), *y = start(b);
    int64_t i = 0;
    for (; is_flat && i + kLanes<uint8_t> <= granules * kGranule; i += kLanes<uint8_t>)
      combine(Tag<uint8_t>(), out + i, x + i, y + i);
    for (; i < granules * kGranule; i += hn::MaxLanes(narrow))
      combine(narrow, out + i, x + (a.granule_step != 0 ? i : 0),
              y + (b.granule_step != 0 ? i : 0));
  }
}

Loop find_logical_loop(Op op) {
  switch (op) {
    case Op::Not: return logical_loop<Op::Not>;
    case Op::And: return logical_loop<Op::And>;
    case Op::Or: return logical_loop<Op::Or>;
    case Op::Xor:
    case Op::NotEqual: return logical_loop<Op::Xor>;
    default: return nullptr;
  }
}

/// Through int32, which has a vector instruction, wherever that holds the values.
template <class To>
HWY_FLATTEN void truncating_loop(const Stream& result, const LoopOperands& operands, int64_t rows,
                                 int64_t granules) {
  for_each_granule<To, float>(
      result, operands, rows, granules, [](To* out, const float* x, auto... /*unused*/) HWY_ATTR {
        const auto is_small = [&](int64_t i)
                                  HWY_ATTR { return hn::Lt(hn::Abs(load(x + i)), splat(0x1p31F)); };
        const auto whole = [&](int64_t i)
                               HWY_ATTR { return hn::ConvertTo(Tag<int32_t>(), load(x + i)); };
        auto are_small = is_small(0);
        for (int64_t i = kLanes<float>; i < kGranule; i += kLanes<float>)
          are_small = hn::And(are_small, is_small(i));
        const bool fits = hn::AllTrue(Tag<float>(), are_small);
        if (fits && sizeof(To) == 1) {
          store_bytes(reinterpret_cast<uint8_t*>(out),
                      [&](int64_t i) HWY_ATTR { return hn::And(whole(i), splat<int32_t>(0xFF)); });
        } else if (fits) {
          int32_t words[kGranule];
          for (int64_t i = 0; i < kGranule; i += kLanes<float>) store(whole(i), words + i);
          for (int64_t i = 0; i < kGranule; ++i) out[i] = static_cast<To>(words[i]);
        } else {
          HWY_UNROLL(1)
          for (int64_t i = 0; i < kGranule; ++i) out[i] = convert<To>(x[i]);
        }
      });
}

// Elsewhere Highway's conversion does not round to the nearest value.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)
template <class To, class From>
HWY_FLATTEN void half_loop(const Stream& result, const LoopOperands& operands, int64_t rows,
                           int64_t granules) {
  for_each_granule<To, From>(
      result, operands, rows, granules, [](To* out, const From* x, auto... /*unused*/) HWY_ATTR {
        const hn::Rebind<hwy::float16_t, Tag<float>> half;
        for (int64_t i = 0; i < kGranule; i += kLanes<float>) {
          if constexpr (std::is_same_v<To, float>) {
            store(hn::PromoteTo(Tag<float>(), hn::LoadU(half, x + i)), out + i);
          } else {
            hn::StoreU(hn::DemoteTo(half, load(x + i)), half, out + i);
          }
        }
      });
}
constexpr Loop kToHalf = half_loop<hwy::float16_t, float>;
constexpr Loop kFromHalf = half_loop<float, hwy::float16_t>;
#else
constexpr Loop kToHalf = kCastLoop<Float16, float>;
constexpr Loop kFromHalf = kCastLoop<float, Float16>;
#endif

/// Before AVX-512 no instruction does this, and the compiler would leave it to scalars.
HWY_FLATTEN void index_to_double_loop(const Stream& result, const LoopOperands& operands,
                                      int64_t rows, int64_t granules) {
  for_each_granule<double, int64_t>(result, operands, rows, granules,
                                    [](double* out, const int64_t* x, auto... /*unused*/) HWY_ATTR {
                                      for (int64_t i = 0; i < kGranule; i += kLanes<double>)
                                        store(hn::ConvertTo(Tag<double>(), load(x + i)), out + i);
                                    });
}

template <class Other>
Loop find_float_cast(DType input) {
  if (input != float32) return kCastLoop<float, Other>;
  if constexpr (std::is_integral_v<Other>) {
    return truncating_loop<Other>;
  } else {
    return kCastLoop<Other, float>;
  }
}

/// The conversions that models run on large tensors.
Loop find_common_cast(DType input, DType result) {
  if (input == result) {
    return with_element_size(element_size(input), []<class T>(T) { return kCastLoop<T, T>; });
  }
  if (input == int32 && result == float64) return kCastLoop<double, int32_t>;
  if (input == int64 && result == float64) return index_to_double_loop;
  if (input != float32 && result != float32) return nullptr;
  switch (input == float32 ? result : input) {
    case DType::Bool: return find_float_cast<Bool>(input);
    case DType::UInt8: return find_float_cast<uint8_t>(input);
    case DType::Int8: return find_float_cast<int8_t>(input);
    case DType::Int64: return find_float_cast<int64_t>(input);
    case DType::Int32: return find_float_cast<int32_t>(input);
    case DType::Float16: return input == float32 ? kToHalf : kFromHalf;
    case DType::BFloat16: return find_float_cast<BFloat16>(input);
    case DType::Float64: return find_float_cast<double>(input);
    default: return nullptr;
  }
}

// The pairs that epilogues and optimisers are made of. A pass over the tile costs more than a cheap
// instruction does, and beside a division or a root the other instruction is free.

Floats add_relu(Floats a, Floats b) { return relu(a + b); }
Floats add_hard_swish(Floats a, Floats b) { return hard_swish(a + b); }
Floats add_add(Floats a, Floats b, Floats c) { return a + b + c; }
Floats multiply_then_add(Floats a, Floats b, Floats c) { return a * b + c; }
Floats multiply_add_relu(Floats a, Floats b, Floats c) { return relu(hn::MulAdd(a, b, c)); }
Floats max_min(Floats a, Floats b, Floats c) { return minimum(maximum(a, b), c); }
Floats root_multiply_add(Floats a, Floats b, Floats c) { return hn::MulAdd(hn::Sqrt(a), b, c); }
Floats divide_multiply_add(Floats a, Floats b, Floats c, Floats d) {
  return hn::MulAdd(a / b, c, d);
}
Floats average_product(Floats a, Floats b, Floats average, Floats weight) {
  return moving_average(average, a * b, weight);
}

Floats divide_round(Floats a, Floats b) { return round_to_even(a / b); }
Floats divide_add(Floats a, Floats b, Floats c) { return a / b + c; }
Floats multiply_twice(Floats a, Floats b, Floats c) { return a * b * c; }
Floats subtract_multiply(Floats a, Floats b, Floats c) { return (a - b) * c; }
Floats subtract_multiply_add(Floats a, Floats b, Floats c, Floats d) {
  return hn::MulAdd(a - b, c, d);
}

template <Op kOp>
Floats select_by(Floats a, Floats b, Floats yes, Floats no) {
  return hn::IfThenElse(compare<kOp>(a, b), yes, no);
}

Loop find_pair(Op inner, Op outer, size_t position) {
  if (is_comparison(inner) && outer == Op::Select && position == 0)
    return with_comparison(inner, []<Op kOp> {
      return cheap_loop<4, select_by<kOp>, kFirst, kSecond, kThird, kFirst | kThird,
                        kSecond | kThird, kSecond | kFourth>;
    });
  if (inner == Op::Abs && is_comparison(outer) && position == 0)
    return with_comparison(outer, []<Op kOp> { return comparison_loop<float, kOp, true>; });
  if (inner == Op::Div && outer == Op::Round) return vector_loop<float, 2, divide_round>;
  if (inner == Op::Div && outer == Op::Add) return vector_loop<float, 3, divide_add>;
  if (inner == Op::Mul && outer == Op::Mul) return vector_loop<float, 3, multiply_twice>;
  if (inner == Op::Sub && outer == Op::Mul)
    return cheap_loop<3, subtract_multiply, kNone, kSecond | kThird>;
  if (inner == Op::Sub && outer == Op::MulAdd && position < 2)
    return cheap_loop<4, subtract_multiply_add, kNone, kSecond | kThird | kFourth>;
  if (inner == Op::Add && outer == Op::Relu) return vector_loop<float, 2, add_relu>;
  if (inner == Op::Add && outer == Op::HardSwish) return vector_loop<float, 2, add_hard_swish>;
  if (inner == Op::Add && outer == Op::Add) return vector_loop<float, 3, add_add>;
  if (inner == Op::Mul && outer == Op::Add) return vector_loop<float, 3, multiply_then_add>;
  if (inner == Op::MulAdd && outer == Op::Relu) return vector_loop<float, 3, multiply_add_relu>;
  if (inner == Op::Max && outer == Op::Min && position == 0)
    return cheap_loop<3, max_min, kSecond | kThird>;
  if (inner == Op::Sqrt && outer == Op::MulAdd && position < 2)
    return vector_loop<float, 3, root_multiply_add>;
  if (inner == Op::Div && outer == Op::MulAdd && position < 2)
    return vector_loop<float, 4, divide_multiply_add>;
  if (inner == Op::Mul && outer == Op::MovingAverage && position == 1)
    return vector_loop<float, 4, average_product>;
  return nullptr;
}

HWY_FLATTEN void adam_loop(const AdamStreams& streams, int64_t rows, int64_t granules) {
  const AdamStreams s = streams;
  for (int64_t row = 0; row < rows; ++row) {
    const auto at = [row](const Stream& stream, int64_t i) {
      return reinterpret_cast<float*>(stream.data + row * stream.row_step) + i;
    };
    for (int64_t i = 0; i < granules * kGranule; i += kLanes<float>) {
      const Floats gradient = load(at(s.gradient, i));
      const Floats value = load(at(s.value, i));
      const Floats mean = moving_average(load(at(s.mean, i)), gradient, splat(s.mean_weight));
      const Floats power =
          average_product(gradient, gradient, load(at(s.power, i)), splat(s.power_weight));
      store(mean, at(s.new_mean, i));
      store(power, at(s.new_power, i));
      store(divide_multiply_add(mean, root_multiply_add(power, splat(s.root_scale), splat(s.eps)),
                                splat(s.descent), value),
            at(s.new_value, i));
    }
  }
}

AdamLoop find_adam() { return adam_loop; }

Loop find_arithmetic(Op op, DType input, DType result) {
  if (op == Op::Cast) return find_common_cast(input, result);
  if (op == Op::Select) {
    return with_element_size(element_size(input), []<class T>(T) -> Loop {
      if constexpr (sizeof(T) == 4) {
        return select_loop;
      } else {
        return scalar_loop<T, uint8_t, T, Choose<T>>;
      }
    });
  }
  if (input == float32) return find_float_loop<float>(op);
  if (input == bool_) return find_logical_loop(op);
  if (input == int64) return find_index_loop(op);
  return input == float64 ? find_float_loop<double>(op) : nullptr;
}

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(find_arithmetic);
HWY_EXPORT(find_pair);
HWY_EXPORT(find_adam);

AdamLoop find_adam_loop() { return HWY_DYNAMIC_DISPATCH(find_adam)(); }

Loop find_pair_loop(Op inner, Op outer, size_t position) {
  return HWY_DYNAMIC_DISPATCH(find_pair)(inner, outer, position);
}

Loop find_arithmetic_loop(Op op, DType input, DType result) {
  return HWY_DYNAMIC_DISPATCH(find_arithmetic)(op, input, result);
}

}  // namespace tensel::cpu
#endif
