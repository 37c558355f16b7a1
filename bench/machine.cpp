#include "machine.h"

#include <algorithm>
#include <barrier>
#include <cstring>
#include <numeric>
#include <thread>
#include <vector>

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

}  // namespace bench
