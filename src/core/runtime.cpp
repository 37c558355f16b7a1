#include "core/runtime.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "core/check.h"
#include "tensel/runtime.h"

namespace tensel {
namespace {

constexpr int kMaxThreads = 1024;

std::atomic<uint64_t> epoch = 0;
LongWorkHooks long_work_hooks;

int available_cpus() {
#ifdef __linux__
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0) return CPU_COUNT(&cpus);
#endif
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMaxThreads);
}

int default_thread_count() {
  const char* variable = std::getenv("TENSEL_NUM_THREADS");
  const std::string_view text = variable == nullptr ? "" : variable;
  if (text.empty()) return available_cpus();
  int count = 0;
  const char* end = std::from_chars(text.begin(), text.end(), count).ptr;
  require<ValueError>(end == text.end() && count >= 1 && count <= kMaxThreads,
                      "TENSEL_NUM_THREADS must be a number from 1 to {}, got \"{}\"", kMaxThreads,
                      text);
  return count;
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count = default_thread_count();
  return count;
}

}  // namespace

std::string_view version() { return TENSEL_VERSION; }

int get_num_threads() { return thread_count(); }

void set_num_threads(int count) {
  require<ValueError>(count >= 1 && count <= kMaxThreads,
                      "set_num_threads: the count must be from 1 to {}, got {}", kMaxThreads,
                      count);
  if (thread_count().exchange(count) != count) invalidate_kernels();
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
