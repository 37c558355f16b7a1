#pragma once

#include <cstdint>

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

namespace tensel {

/// A thread's floating-point control register.
struct FloatMode {
#if defined(__SSE__)
  static constexpr uint32_t kFlushing = 0x8040;
  /// Rounds to nearest and traps on nothing.
  static constexpr uint32_t kStandard = 0x1F80;
  /// Flags that arithmetic raises.
  static constexpr uint32_t kStatus = 0x3F;
  static uint32_t read() { return _mm_getcsr(); }
  static void write(uint32_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  static constexpr uint32_t kFlushing = 1 << 24;
  static constexpr uint32_t kStandard = 0;
  static constexpr uint32_t kStatus = 0;
  static uint32_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return static_cast<uint32_t>(mode);
  }
  static void write(uint32_t mode) {
    asm volatile("msr fpcr, %0" : : "r"(uint64_t{mode}) : "memory");
  }
#else
  static constexpr uint32_t kFlushing = 0;
  static constexpr uint32_t kStandard = 0;
  static constexpr uint32_t kStatus = 0;
  static uint32_t read() { return 0; }
  static void write(uint32_t /*mode*/) {}
#endif

  /// Writing is the slower, so a mode that is already right is left alone.
  static void adopt(uint32_t mode) {
    if (((read() ^ mode) & ~kStatus) != 0) write(mode);
  }
};

/// Until the end of the scope this thread rounds to nearest and traps on nothing, which kernels
/// rely on. Whether it flushes subnormals stays the caller's choice.
class KernelFloatMode {
 public:
  KernelFloatMode() {
    if (is_unusual()) FloatMode::write((saved_ & kKept) | FloatMode::kStandard);
  }
  ~KernelFloatMode() {
    if (is_unusual()) FloatMode::write(saved_);
  }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;

 private:
  static constexpr uint32_t kKept = FloatMode::kFlushing | FloatMode::kStatus;

  bool is_unusual() const { return (saved_ & ~kKept) != FloatMode::kStandard; }

  uint32_t saved_ = FloatMode::read();
};

}  // namespace tensel
