#include "core/runtime.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "core/check.h"
#include "core/cpu_limits.h"
#include "tensel/runtime.h"

namespace tensel {
namespace {

std::atomic<uint64_t> epoch = 0;
/// 0 until it is set or first needed.
std::atomic<int> thread_count = 0;
LongWorkHooks long_work_hooks;

int default_thread_count() {
  const char* variable = std::getenv("TENSEL_NUM_THREADS");
  const std::string_view text = variable == nullptr ? "" : variable;
  if (text.empty()) return std::min(usable_cpus(), kMaxThreads);
  int count = 0;
  const char* end = std::from_chars(text.begin(), text.end(), count).ptr;
  require<ValueError>(end == text.end() && count >= 1 && count <= kMaxThreads,
                      "TENSEL_NUM_THREADS must be a number from 1 to {}, got \"{}\"", kMaxThreads,
                      text);
  return count;
}

}  // namespace

std::string_view version() { return TENSEL_VERSION; }

int get_num_threads() {
  if (int unset = 0; thread_count == unset)
    thread_count.compare_exchange_strong(unset, default_thread_count());
  return thread_count;
}

void set_num_threads(int count) {
  require<ValueError>(count >= 1 && count <= kMaxThreads,
                      "set_num_threads: the count must be from 1 to {}, got {}", kMaxThreads,
                      count);
  if (thread_count.exchange(count) != count) invalidate_kernels();
}

uint64_t kernel_epoch() { return epoch.load(std::memory_order_relaxed); }
void invalidate_kernels() { ++epoch; }

void set_long_work_hooks(LongWorkHooks hooks) { long_work_hooks = hooks; }

void LongWorkScope::enter() {
  if (long_work_hooks.enter == nullptr) return;
  token_ = long_work_hooks.enter();
  leave_ = long_work_hooks.leave;
}

}  // namespace tensel
