#include "machine.h"

#include <algorithm>
#include <barrier>
#include <cstring>
#include <numeric>
#include <thread>
#include <vector>

#include "tensel/ops.h"
#include "tensel/runtime.h"
#include "timing.h"

namespace bench {
namespace {

/// Runs `measure(thread)` on all threads together, `rounds` times, and returns the largest sum.
double best_total(int threads, int rounds, tensel::FunctionRef<double(int)> measure) {
  std::vector<double> rates(threads);
  double best = 0;
  std::barrier end_of_round(threads, [&]() noexcept {
    best = std::max(best, std::accumulate(rates.begin(), rates.end(), 0.0));
  });
  std::vector<std::thread> team;
  for (int thread = 0; thread < threads; ++thread) {
    team.emplace_back([&, thread] {
      for (int round = 0; round < rounds; ++round) {
        rates[thread] = measure(thread);
        end_of_round.arrive_and_wait();
      }
    });
  }
  for (std::thread& member : team) member.join();
  return best;
}

}  // namespace

double peak_gflops(int threads) {
  return best_total(threads, 30, [](int) { return tensel::measure_peak_gflops(); });
}

double copy_bandwidth(int threads) {
  const size_t share = (size_t{256} << 20) / threads;
  const std::vector<char> source(share * threads, 1);
  std::vector<char> destination(source.size());
  return best_total(threads, 8, [&](int thread) {
    const size_t start = share * thread;
    const double seconds =
        seconds_of([&] { std::memcpy(&destination[start], &source[start], share); });
    return 2e-9 * static_cast<double>(share) / seconds;
  });
}

double reading_seconds(int threads, int64_t bytes) {
  const int64_t share = std::max<int64_t>(bytes / threads, 1);
  const int64_t passes = std::max<int64_t>((int64_t{64} << 20) / share, 1);
  // A tensor, so that it lies in the same kind of pages as weights do.
  const tensel::Tensor ones = tensel::ones({threads * share}, tensel::uint8);
  const auto* data = static_cast<const char*>(ones.const_data_ptr());
  const double rate = best_total(threads, 20, [&](int thread) {
    // Volatile, so that no pass is optimised away.
    const char* volatile start = data + thread * share;
    [[maybe_unused]] const void* volatile found = nullptr;
    const double seconds = seconds_of([&] {
      for (int64_t pass = 0; pass < passes; ++pass) found = std::memchr(start, 0, share);
    });
    return static_cast<double>(passes * share) / seconds;
  });
  return static_cast<double>(bytes) / rate;
}

}  // namespace bench
