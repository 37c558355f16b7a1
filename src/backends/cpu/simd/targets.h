#pragma once

// The files of this folder hold the innermost loops, and are compiled once for each instruction
// set. Kernels fetch pointers to them when they are prepared. This header must precede Highway's.
//
// Each target multiplies the build time and the size, so x86 gets its baseline, SSE4, AVX2 and
// AVX-512, and Arm gets NEON. The loops keep vectors in arrays, which scalable vectors forbid.

// Highway 1.0.3 has no name for SSE2. Later ones need it, since their emulated vectors give 0 for a
// division by zero.
#define TENSEL_SSE2 (1LL << 14)
#define TENSEL_SIMD_TARGETS \
  (HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | TENSEL_SSE2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR)

#if defined(__aarch64__)
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#else
#define HWY_DISABLED_TARGETS (~TENSEL_SIMD_TARGETS)
#endif
