// Tensel's threads, and what it leaves of the process's state.

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "core/cpu_limits.h"
#include "core/float_mode.h"
#include "core/thread_pool.h"
#include "formats/files.h"
#include "support/expect.h"
#include "support/learners.h"
#include "support/threads.h"

namespace tensel::test {
namespace {

/// A folder that stands for the root of the file system.
class ControlGroups : public FileTest {
 protected:
  void put(const std::string& name, const std::string& text) const {
    const std::filesystem::path file = folder + name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }
};

TEST_F(ControlGroups, Version2TakesTheLeastQuotaOfAnyAncestor) {
  EXPECT_EQ(cpu_quota(folder), std::nullopt);
  put("/proc/self/cgroup", "0::/pods/web\n");
  put("/proc/self/mountinfo",
      "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
      "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n");
  put("/sys/fs/cgroup/pods/web/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(folder), std::nullopt);
  put("/sys/fs/cgroup/pods/web/cpu.max", "400000 100000\n");
  EXPECT_EQ(cpu_quota(folder), 4);
  put("/sys/fs/cgroup/pods/cpu.max", "75000 50000\n");
  EXPECT_EQ(cpu_quota(folder), 1.5);
  EXPECT_EQ(usable_cpus(folder), 1);
}

TEST_F(ControlGroups, AContainerSeesItsOwnGroupAsTheRoot) {
  put("/proc/self/cgroup", "0::/\n");
  put("/proc/self/mountinfo", "30 22 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw\n");
  put("/sys/fs/cgroup/cpu.max", "20000 100000\n");
  EXPECT_EQ(cpu_quota(folder), 0.2);
  EXPECT_EQ(usable_cpus(folder), 1);
}

TEST_F(ControlGroups, Version1IsFoundUnderAMountedSubtree) {
  put("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a b\n0::/\n");
  put("/proc/self/mountinfo",
      "31 22 0:27 /other /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
      "32 22 0:28 /docker/a\\040b /sys/fs/cgroup/cpu ro master:3 - cgroup cgroup rw,cpu,cpuacct\n");
  put("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(folder), std::nullopt);
  put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  EXPECT_EQ(cpu_quota(folder), 3);
}

/// Calls `visit` once on each of `count` threads, the caller's included.
void on_each_thread(int count, FunctionRef<void(int thread)> visit) {
  std::atomic<int> arrived = 0;
  parallel_for(count, count, [&](int64_t /*task*/, int thread) {
    ++arrived;
    while (arrived < count) std::this_thread::yield();
    visit(thread);
  });
}

TEST(Workers, UseUnderAMillisecondOfCpuOnceIdle) {
  const auto cpu_seconds = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
  };
  std::vector<double> spent;
  for (int round = 0; round < 9; ++round) {
    clockid_t clock = 0;
    double start = 0;
    on_each_thread(2, [&](int thread) {
      if (thread == 0) return;
      pthread_getcpuclockid(pthread_self(), &clock);
      start = cpu_seconds(clock);
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    spent.push_back(cpu_seconds(clock) - start);
  }
  // The median, since a virtual machine's pauses are charged to whichever thread was running.
  std::ranges::sort(spent);
  EXPECT_LT(spent[spent.size() / 2], 1e-3);
}

TEST(Workers, LeaveSignalsToTheProgramsOwnThreads) {
  on_each_thread(3, [](int thread) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGTERM), thread != 0);
    EXPECT_EQ(sigismember(&blocked, SIGSEGV), 0);
  });
}

TEST(FloatingPointMode, IsLeftAsFoundAndDoesNotReachTheKernels) {
  const ThreadCount threads(3);
  const Tensor x = randn({200, 200});
  const auto eager = [](const Tensor& a) { return matmul(softmax(a / 3), exp(a)) + log(a * 0); };
  const auto finite = [](const Tensor& a) { return matmul(softmax(a / 3), exp(a)); };
  const Tensor expected = finite(x);
  const Tensor expected_of_plan = compile(finite)(x);

  std::fenv_t earlier;
  std::fegetenv(&earlier);
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fesetround(FE_UPWARD);
  feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
  const uint32_t mode = FloatMode::read();
  const Tensor results[] = {finite(x), compile(finite)(x), eager(x), compile(eager)(x)};
  const uint32_t mode_afterwards = FloatMode::read();
  std::fesetenv(&earlier);

  EXPECT_EQ(mode_afterwards | FloatMode::kStatus, mode | FloatMode::kStatus);
  EXPECT_TRUE(matches(results[0], expected));
  EXPECT_TRUE(matches(results[1], expected_of_plan));
  EXPECT_EQ(results[2].max().item<float>(), -INFINITY);
  EXPECT_EQ(results[3].max().item<float>(), -INFINITY);
}

TEST(FloatingPointMode, FlushingIsTheCallersChoiceOnEveryThread) {
  const ThreadCount threads(3);
  const Tensor small = full({1 << 20}, 0x1p-100);
  const auto count_kept = [&] { return (small * 0x1p-30 * 0x1p100 > 0).sum().item<int64_t>(); };
  const uint32_t earlier = FloatMode::read();
  FloatMode::write(earlier | FloatMode::kFlushing);
  EXPECT_EQ(count_kept(), 0);
  EXPECT_EQ(FloatMode::read() & FloatMode::kFlushing, FloatMode::kFlushing);
  FloatMode::write(earlier);
  matmul(ones({200, 200}), ones({200, 200}));
  EXPECT_EQ(count_kept(), small.numel());
}

TEST(Fork, AChildGoesOnAndExitsWhateverOtherThreadsWereDoing) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer's own allocator does not survive such a fork";
#endif
  const ThreadCount threads(3);
  const std::string bytes = convolutional().exported();
  const onnx::Model model = onnx::from_bytes(bytes);
  const StateDict inputs{{"input", randn({8, 3, 12, 12})}};
  const Tensor expected = model.run(inputs)[0];
  const auto work = [&](int64_t round) {
    model.run({{"input", randn({1 + round % 40, 3, 12, 12})}});
    const Learner learner = perceptron();
    learner.eager_step(learner.inputs(2), Learner::labels(2));
    return equal(model.run(inputs)[0], expected);
  };
  const auto keep_busy = [&](const std::stop_token& stop) {
    for (int64_t round = 0; !stop.stop_requested(); ++round) work(round);
  };
  const std::jthread others[] = {std::jthread(keep_busy), std::jthread(keep_busy)};
  std::fflush(nullptr);
  for (int round = 0; round < 40; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      std::exit(work(round) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace tensel::test
