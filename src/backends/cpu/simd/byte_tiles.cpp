#include "backends/cpu/simd/byte_tiles.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/byte_tiles.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kVectors = 2;
constexpr int64_t kWidth = kVectors * kLanes<int32_t>;

#if HWY_TARGET == HWY_SCALAR
template <class Byte>
void multiply_as(const ByteProduct& product) {
  const auto* panel = reinterpret_cast<const Byte*>(product.panel);
  for (int64_t i = 0; i < product.rows; ++i) {
    for (int64_t j = 0; j < product.columns; ++j) {
      uint32_t sum = 0;
      for (int64_t k = 0; k < product.depth; ++k)
        sum += product.a[i * product.a_row_step + k] * panel[(k / 2 * kWidth + j) * 2 + k % 2];
      product.c[i * product.c_row_step + j] = static_cast<int32_t>(sum);
    }
  }
}
#else
/// Takes rows from the front of the product, `kRows` at a time.
template <class Byte, int64_t kRows>
HWY_INLINE void multiply_strips(ByteProduct& product) {
  const Tag<int32_t> words;
  const Tag<int16_t> halves;
  for (; product.rows >= kRows; product.rows -= kRows) {
    // Each lane sums two products at a time, which some targets keep apart until the end.
    Vec<int32_t> sums[kRows * kVectors];
    Vec<int32_t> others[kRows * kVectors];
    HWY_UNROLL(10)
    for (int64_t i = 0; i < kRows * kVectors; ++i) sums[i] = others[i] = hn::Zero(words);
    const auto add = [&](int64_t k, size_t elements) HWY_ATTR {
      const Byte* bytes = reinterpret_cast<const Byte*>(product.panel) + k * kWidth;
      Vec<int16_t> row[kVectors];
      HWY_UNROLL(2)
      for (int64_t j = 0; j < kVectors; ++j)
        row[j] = hn::PromoteTo(
            halves, hn::LoadU(hn::Rebind<Byte, Tag<int16_t> >(), bytes + j * kLanes<int16_t>));
      HWY_UNROLL(5)
      for (int64_t i = 0; i < kRows; ++i) {
        int32_t pair = 0;
        std::memcpy(&pair, product.a + i * product.a_row_step + k, elements * sizeof(int16_t));
        const Vec<int16_t> factors = hn::BitCast(halves, splat(pair));
        HWY_UNROLL(2)
        for (int64_t j = 0; j < kVectors; ++j) {
          const int64_t at = i * kVectors + j;
          sums[at] = hn::ReorderWidenMulAccumulate(words, factors, row[j], sums[at], others[at]);
        }
      }
    };
    for (int64_t k = 0; k + 1 < product.depth; k += 2) add(k, 2);
    if (product.depth % 2 == 1) add(product.depth - 1, 1);

    int32_t tile[kRows * kWidth];
    HWY_UNROLL(10)
    for (int64_t i = 0; i < kRows * kVectors; ++i)
      store(hn::RearrangeToOddPlusEven(sums[i], others[i]), tile + i * kLanes<int32_t>);
    HWY_UNROLL(1)
    for (int64_t i = 0; i < kRows; ++i, product.c += product.c_row_step) {
      for_each_vector<int32_t>(0, product.columns, [&](int64_t j, auto access) HWY_ATTR {
        access.store(load(tile + i * kWidth + j), product.c + j);
      });
    }
    product.a += kRows * product.a_row_step;
  }
}

template <class Byte>
HWY_NOINLINE HWY_FLATTEN void multiply_as(ByteProduct product) {
  multiply_strips<Byte, 5>(product);
  multiply_strips<Byte, 1>(product);
}
#endif

void multiply(const ByteProduct& product) {
  product.is_panel_signed ? multiply_as<int8_t>(product) : multiply_as<uint8_t>(product);
}

ByteTiles make_byte_tiles() { return {kWidth, multiply}; }

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(make_byte_tiles);

ByteTiles byte_tiles() { return HWY_DYNAMIC_DISPATCH(make_byte_tiles)(); }

}  // namespace tensel::cpu
#endif
