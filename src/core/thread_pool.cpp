#include "core/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <memory>
#include <optional>
#include <thread>

#include "core/float_mode.h"
#include "core/runtime.h"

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

void name_this_thread() { pthread_setname_np(pthread_self(), "tensel"); }
#else
int current_cpu() { return -1; }
void move_off_cpu(int /*cpu*/, int /*threads*/) {}
void name_this_thread() {}
#endif

/// The thread takes no signal that is meant for the process. False if the system refuses it.
bool start_thread(void* (*function)(void*), void* argument) {
  sigset_t blocked;
  sigset_t earlier;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF})
    sigdelset(&blocked, own);
  pthread_sigmask(SIG_BLOCK, &blocked, &earlier);
  pthread_t thread;
  const bool has_started = pthread_create(&thread, nullptr, function, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
  if (has_started) pthread_detach(thread);
  return has_started;
}

/// The threads of a job form a tree under the caller. Each posts the job to its children and joins
/// them, so no thread talks to more than a few others, and those past the job's count hear nothing.
class ThreadPool {
 public:
  using Body = FunctionRef<void(int64_t, int)>;

  /// False, with nothing done, if the pool is serving another call.
  bool try_run(int64_t tasks, int threads, Body body) {
    if (is_busy_.load(std::memory_order_relaxed) ||
        is_busy_.exchange(true, std::memory_order_acquire))
      return false;
    const Job job{body, tasks, grow_to(threads), FloatMode::read()};
    seats_[0].tasks_left.store(job.share_size(0), std::memory_order_relaxed);
    std::exception_ptr error;
    first_error_.store(&error, std::memory_order_relaxed);
    serve(job, 0, 0);
    is_busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

  /// A forked child has none of the workers, so it starts others.
  void forget_workers() {
    for (int thread = 0; thread <= worker_count_; ++thread) std::construct_at(&seats_[thread]);
    worker_count_ = 0;
    is_busy_ = false;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr int kChildren = 8;
  /// How many of the threads after it one helps, once its own share is done.
  static constexpr int kHelped = 8;
  /// Some microseconds.
  static constexpr int kSpinsInRound = 256;

  /// `Awaited` is `Running` with the parent asleep.
  enum class State : int { Idle, Asleep, Posted, Running, Awaited };

  struct Job {
    Body body;
    int64_t tasks;
    int threads;
    uint32_t float_mode;

    bool has_spare_tasks() const { return tasks > threads; }
    int64_t share_start(int owner) const { return tasks * owner / threads; }
    int64_t share_size(int owner) const { return share_start(owner + 1) - share_start(owner); }
  };

  /// All that passes between a worker and its parent, in one cache line.
  struct alignas(128) Seat {
    std::atomic<State> state = State::Idle;
    std::atomic<int> parent_cpu = 0;
    /// Not positive between jobs, so a helper that comes before the posting takes nothing.
    std::atomic<int64_t> tasks_left = 0;
    std::optional<Job> job;
    int thread = 0;
    ThreadPool* pool = nullptr;
  };

  /// Returns how many threads there are to use, which is fewer if the system refuses more.
  int grow_to(int threads) {
    while (worker_count_ + 1 < std::min(threads, kMaxThreads)) {
      Seat& seat = seats_[worker_count_ + 1];
      seat.thread = worker_count_ + 1;
      seat.pool = this;
      seat.parent_cpu = current_cpu();
      if (!start_thread(work, &seat)) break;
      ++worker_count_;
    }
    return std::min(threads, worker_count_ + 1);
  }

  /// Has `thread` do the part of `owner`, and returns when that whole subtree is done.
  void serve(const Job& job, int owner, int thread) {
    const int first = owner * kChildren + 1;
    const int end = std::min(first + kChildren, job.threads);
    if (first < end) post(job, first, end);
    if (job.has_spare_tasks()) {
      for (int step = 0; step < std::min(kHelped + 1, job.threads); ++step)
        drain(job, (owner + step) % job.threads, thread);
    } else {
      run_task(job, owner, thread);
    }
    for (int child = first; child < end; ++child) {
      if (withdraw(seats_[child])) serve(job, child, thread);
    }
    for (int child = first; child < end; ++child) join(seats_[child]);
  }

  void post(const Job& job, int first, int end) {
    const int cpu = current_cpu();
    for (int child = first; child < end; ++child) {
      const int64_t tasks = job.has_spare_tasks() ? job.share_size(child) : 0;
      Seat& seat = seats_[child];
      seat.job = job;
      seat.tasks_left.store(tasks, std::memory_order_relaxed);
      seat.parent_cpu.store(cpu, std::memory_order_relaxed);
    }
    bool has_woken = false;
    for (int child = first; child < end; ++child) {
      std::atomic<State>& state = seats_[child].state;
      if (state.exchange(State::Posted) != State::Asleep) continue;
      state.notify_one();
      has_woken = true;
    }
    // Lets a worker that woke up on this CPU move to another.
    if (has_woken) std::this_thread::yield();
  }

  void drain(const Job& job, int owner, int thread) {
    std::atomic<int64_t>& tasks_left = seats_[owner].tasks_left;
    while (tasks_left.load(std::memory_order_relaxed) > 0) {
      const int64_t left = tasks_left.fetch_sub(1, std::memory_order_relaxed);
      if (left > 0) run_task(job, job.share_start(owner + 1) - left, thread);
    }
  }

  void run_task(const Job& job, int64_t task, int thread) {
    try {
      job.body(task, thread);
    } catch (...) {
      if (std::exception_ptr* error = first_error_.exchange(nullptr))
        *error = std::current_exception();
    }
  }

  /// Takes the job back from a worker that has not started, so that it holds no one up.
  static bool withdraw(Seat& seat) {
    State posted = State::Posted;
    return seat.state.load(std::memory_order_relaxed) == posted &&
           seat.state.compare_exchange_strong(posted, State::Idle);
  }

  /// Spins across short waits, and from the second round lets other threads have the CPU between
  /// rounds. False if the wait is long enough to sleep through.
  static bool spin_until(const auto& is_done, const auto& before_round) {
    constexpr auto kSpinTime = std::chrono::microseconds(400);
    Clock::time_point deadline;
    for (int round = 0;; ++round) {
      before_round();
      for (int spin = 0; spin < kSpinsInRound; ++spin) {
        if (is_done()) return true;
        relax();
      }
      if (round == 0) {
        deadline = Clock::now() + kSpinTime;
      } else if (Clock::now() > deadline) {
        return false;
      } else {
        std::this_thread::yield();
      }
    }
  }

  static void join(Seat& seat) {
    State running = State::Running;
    if (spin_until([&] { return seat.state != State::Running; }, [] {})) return;
    seat.state.compare_exchange_strong(running, State::Awaited);
    // `wait` may read the new state inside libstdc++, where ThreadSanitizer does not see it.
    while (seat.state == State::Awaited) seat.state.wait(State::Awaited);
  }

  static void wait_for_job(Seat& seat) {
    const auto takes_job = [&] {
      State posted = State::Posted;
      return seat.state.load(std::memory_order_relaxed) == posted &&
             seat.state.compare_exchange_strong(posted, State::Running);
    };
    const auto leave_parent = [&] {
      move_off_cpu(seat.parent_cpu.load(std::memory_order_relaxed), seat.thread + 1);
    };
    while (!spin_until(takes_job, leave_parent)) {
      State idle = State::Idle;
      if (seat.state.compare_exchange_strong(idle, State::Asleep)) seat.state.wait(State::Asleep);
    }
  }

  static void* work(void* own_seat) {
    Seat& seat = *static_cast<Seat*>(own_seat);
    ThreadPool& pool = *seat.pool;
    name_this_thread();
    for (;;) {
      wait_for_job(seat);
      const Job job = *seat.job;
      FloatMode::adopt(job.float_mode);
      pool.serve(job, seat.thread, seat.thread);
      if (seat.state.exchange(State::Idle) == State::Awaited) seat.state.notify_one();
    }
  }

  /// The caller's is the first. They start as zeros, so unused ones take no memory.
  std::array<Seat, kMaxThreads> seats_{};
  std::atomic<bool> is_busy_ = false;
  int worker_count_ = 0;
  std::atomic<std::exception_ptr*> first_error_ = nullptr;
};

/// It needs no constructor and has no destructor, so it serves from before `main` to the very end.
constinit ThreadPool thread_pool;

[[maybe_unused]] const int kPoolFollowsFork =
    pthread_atfork(nullptr, nullptr, [] { thread_pool.forget_workers(); });

}  // namespace

void parallel_for(int64_t tasks, int threads, FunctionRef<void(int64_t, int)> body) {
  threads = static_cast<int>(std::min<int64_t>(threads, tasks));
  if (threads > 1 && thread_pool.try_run(tasks, threads, body)) return;
  for (int64_t task = 0; task < tasks; ++task) body(task, 0);
}

}  // namespace tensel
