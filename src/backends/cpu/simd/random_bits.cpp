#include "backends/cpu/simd/random_bits.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/random_bits.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

using Words = Vec<uint32_t>;

/// Two vectors of counters at once, since each round waits for the one before.
struct State {
  Words first[2];
  Words second[2];

  /// An implicit constructor would not be compiled for this instruction set.
  HWY_INLINE State(uint32_t low, uint32_t high) {
    for (int i = 0; i < 2; ++i) {
      first[i] =
          hn::Iota(Tag<uint32_t>(), 0) + splat(static_cast<uint32_t>(low + i * kLanes<uint32_t>));
      second[i] = splat(high);
    }
  }

  template <int... kRotations>
  HWY_INLINE void mix() {
    (round<kRotations>(), ...);
  }

  template <int kRotation>
  HWY_INLINE void round() {
    for (int i = 0; i < 2; ++i) {
      first[i] = first[i] + second[i];
      second[i] = hn::Xor(hn::RotateRight<32 - kRotation>(second[i]), first[i]);
    }
  }

  HWY_INLINE void inject(const uint32_t (&schedule)[3], uint32_t step) {
    for (int i = 0; i < 2; ++i) {
      first[i] = first[i] + splat(schedule[step % 3]);
      second[i] = second[i] + splat(schedule[(step + 1) % 3] + step);
    }
  }
};

void threefry(RandomKey key, uint64_t first_counter, uint32_t* words) {
  constexpr int64_t kCounters = kRandomBlock / 2;
  constexpr int64_t kStep = kLanes<uint32_t>;
  const uint32_t schedule[3] = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
  for (int64_t start = 0; start < kCounters; start += 2 * kStep) {
    State state(static_cast<uint32_t>(first_counter + start),
                static_cast<uint32_t>(first_counter >> 32));
    state.inject(schedule, 0);
    HWY_UNROLL(5)
    for (uint32_t step = 1; step <= 5; ++step) {
      step % 2 == 1 ? state.mix<13, 15, 26, 6>() : state.mix<17, 29, 16, 24>();
      state.inject(schedule, step);
    }
    for (int i = 0; i < 2; ++i) {
      store(state.first[i], words + start + i * kStep);
      store(state.second[i], words + kCounters + start + i * kStep);
    }
  }
}

RandomLoop find_threefry() { return threefry; }

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(find_threefry);

RandomLoop find_random_loop() { return HWY_DYNAMIC_DISPATCH(find_threefry)(); }

}  // namespace tensel::cpu
#endif
