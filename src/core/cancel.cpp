#include "tensel/cancel.h"

#include <atomic>
#include <chrono>
#include <ctime>
#include <utility>

#include "core/check.h"

namespace tensel {
namespace {

constinit thread_local const CancelScope* innermost_scope = nullptr;
std::atomic<void (*)()> interrupt_hook = nullptr;

/// Several times cheaper to read than the steady clock, and good to a few milliseconds.
std::chrono::nanoseconds coarse_time() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void call_if_due(void (*hook)()) {
  constexpr std::chrono::milliseconds kPeriod(100);
  constinit thread_local std::chrono::nanoseconds due{};
  const std::chrono::nanoseconds now = coarse_time();
  if (now < due) return;
  due = now + kPeriod;
  hook();
}

}  // namespace

CancelScope::CancelScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), outer_(innermost_scope) {
  require<ValueError>(should_stop_ != nullptr, "CancelScope: the function is empty");
  innermost_scope = this;
}

CancelScope::~CancelScope() { innermost_scope = outer_; }

void throw_if_cancelled() {
  if (const auto hook = interrupt_hook.load(std::memory_order_relaxed)) call_if_due(hook);
  if (innermost_scope == nullptr) return;
  // A function that itself runs a model must not be asked from inside it.
  const struct Hidden {
    const CancelScope* scope = std::exchange(innermost_scope, nullptr);
    ~Hidden() { innermost_scope = scope; }
  } hidden;
  for (const CancelScope* scope = hidden.scope; scope != nullptr; scope = scope->outer_)
    require<CancelledError>(!scope->should_stop_(), "the call was cancelled");
}

void set_interrupt_hook(void (*hook)()) { interrupt_hook = hook; }

}  // namespace tensel
