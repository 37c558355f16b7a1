#include "core/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

namespace tensel {
namespace {

void relax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

#ifdef __linux__
int current_cpu() { return sched_getcpu(); }

/// The scheduler tends to wake a thread on its waker's CPU, and can leave the two sharing it for a
/// long time while another is idle. This moves the thread once and leaves its affinity as it was.
void move_off_cpu(int cpu, int threads) {
  cpu_set_t allowed;
  if (cpu < 0 || current_cpu() != cpu || sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
      CPU_COUNT(&allowed) < threads)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0)
    sched_setaffinity(0, sizeof(allowed), &allowed);
}
#else
int current_cpu() { return -1; }
void move_off_cpu(int /*cpu*/, int /*threads*/) {}
#endif

class ThreadPool {
 public:
  using Body = FunctionRef<void(int64_t, int)>;

  /// Only one thread at a time may call this.
  void run(int64_t tasks, int threads, Body body) {
    threads = grow_to(threads);
    Job job{body, threads, tasks > threads};
    const int cpu = current_cpu();
    for (int thread = 0; thread < threads; ++thread) {
      Share& share = *shares_[thread];
      share.next.store(tasks * thread / threads, std::memory_order_relaxed);
      share.end = tasks * (thread + 1) / threads;
      share.job = &job;
      share.caller_cpu.store(cpu, std::memory_order_relaxed);
    }
    bool has_woken = false;
    for (int thread = 1; thread < threads; ++thread) {
      std::atomic<State>& state = shares_[thread]->state;
      if (state.exchange(State::Posted) != State::Asleep) continue;
      state.notify_one();
      has_woken = true;
    }
    // Lets a worker that woke up on this CPU move to another.
    if (has_woken) std::this_thread::yield();
    drain(job, 0, 0);
    for (int thread = 1; thread < threads; ++thread) drain(job, thread, 0);
    for (int thread = 1; thread < threads; ++thread) join(*shares_[thread]);
    if (job.error) std::rethrow_exception(job.error);
  }

 private:
  enum class State : int { Idle, Asleep, Posted, Running };

  struct Job {
    Body body;
    int threads;
    bool is_worth_stealing;
    std::atomic<bool> has_failed = false;
    std::exception_ptr error = nullptr;
  };

  /// All that passes between the caller and one worker, in one cache line.
  struct alignas(128) Share {
    std::atomic<State> state = State::Idle;
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
    Job* job = nullptr;
    std::atomic<int> caller_cpu = -1;
  };

  /// Returns how many threads there are to use, which is fewer if the system refuses more.
  int grow_to(int threads) {
    if (shares_.empty()) shares_.push_back(std::make_unique<Share>());
    while (static_cast<int>(shares_.size()) < threads) {
      shares_.push_back(std::make_unique<Share>());
      try {
        const int thread = static_cast<int>(shares_.size()) - 1;
        std::thread([this, thread, share = shares_.back().get()] {
          work(*share, thread);
        }).detach();
      } catch (const std::system_error&) {
        shares_.pop_back();
        return static_cast<int>(shares_.size());
      }
    }
    return threads;
  }

  void drain(Job& job, int owner, int thread) {
    Share& share = *shares_[owner];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
      if (task >= share.end) return;
      try {
        job.body(task, thread);
      } catch (...) {
        if (!job.has_failed.exchange(true)) job.error = std::current_exception();
      }
    }
  }

  /// A worker that has not started is withdrawn, so a descheduled one never holds the caller up.
  static void join(Share& share) {
    State posted = State::Posted;
    if (share.state.load() == posted && share.state.compare_exchange_strong(posted, State::Idle))
      return;
    for (int64_t spins = 0; share.state.load() == State::Running; ++spins) {
      spins < 4096 ? relax() : std::this_thread::yield();
    }
  }

  [[noreturn]] void work(Share& share, int thread) {
    for (;;) {
      wait_for_job(share, thread);
      Job& job = *share.job;
      const int owners = job.is_worth_stealing ? job.threads : 1;
      for (int step = 0; step < owners; ++step) drain(job, (thread + step) % job.threads, thread);
      share.state.store(State::Idle, std::memory_order_release);
    }
  }

  /// Spins across the gaps between kernels, and sleeps when the program does something else.
  static void wait_for_job(Share& share, int thread) {
    using Clock = std::chrono::steady_clock;
    constexpr auto kSpinTime = std::chrono::microseconds(400);
    Clock::time_point deadline;
    for (int64_t spins = 1;; ++spins) {
      if (spins % 256 == 1)
        move_off_cpu(share.caller_cpu.load(std::memory_order_relaxed), thread + 1);
      State state = share.state.load(std::memory_order_relaxed);
      if (state == State::Posted && share.state.compare_exchange_strong(state, State::Running))
        return;
      relax();
      if (spins % 256 != 0) continue;
      if (spins == 256) deadline = Clock::now() + kSpinTime;
      State idle = State::Idle;
      if (Clock::now() > deadline && share.state.compare_exchange_strong(idle, State::Asleep)) {
        share.state.wait(State::Asleep);
        spins = 0;
      }
    }
  }

  std::vector<std::unique_ptr<Share>> shares_;
};

// The pool is never destroyed, since its workers run until the process ends. A forked child has
// none of them, so it starts another.
ThreadPool* pool = nullptr;
std::atomic<bool> is_pool_busy = false;

void forget_pool() {
  pool = nullptr;
  is_pool_busy = false;
}

}  // namespace

void parallel_for(int64_t tasks, int threads, FunctionRef<void(int64_t, int)> body) {
  threads = static_cast<int>(std::min<int64_t>(threads, tasks));
  if (threads <= 1 || is_pool_busy.exchange(true, std::memory_order_acquire)) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  const struct Release {
    ~Release() { is_pool_busy.store(false, std::memory_order_release); }
  } release;
  if (pool == nullptr) {
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, forget_pool);
    pool = new ThreadPool;
  }
  pool->run(tasks, threads, body);
}

}  // namespace tensel
