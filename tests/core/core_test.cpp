#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <random>

#include "core/element.h"
#include "core/layout.h"
#include "core/thread_pool.h"
#include "support/counting_allocator.h"
#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

TEST(Pool, ReusesFreedBlocks) {
  const auto upstream = std::make_shared<CountingAllocator>();
  const auto pool = pooled_allocator(upstream);
  for (const size_t bytes : {1000, 990, 1024}) {
    void* block = pool->allocate(bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % Allocator::kAlignment, 0);
    pool->deallocate(block, bytes);
  }
  EXPECT_EQ(upstream->allocations, 1);
  pool->trim();
  EXPECT_EQ(upstream->live_bytes, 0);
}

TEST(Pool, StaysBoundedWhenSizesKeepChanging) {
  const auto upstream = std::make_shared<CountingAllocator>();
  const auto pool = pooled_allocator(upstream);
  for (size_t bytes = 1 << 20; bytes > 64; bytes = bytes * 9 / 10) {
    pool->deallocate(pool->allocate(bytes), bytes);
    EXPECT_LE(upstream->live_bytes, 2 << 20);
  }
}

TEST(Allocator, TensorsReturnTheirMemoryToTheAllocatorThatGaveIt) {
  const auto counter = std::make_shared<CountingAllocator>();
  const auto earlier = set_allocator(counter);
  Tensor x = empty({10, 10});
  set_allocator(earlier);
  EXPECT_EQ(counter->live_bytes, 400);
  x = Tensor();
  EXPECT_EQ(counter->live_bytes, 0);
}

TEST(Allocator, AHugeRequestIsAnError) {
  EXPECT_TRUE(throws<MemoryError>([] { empty({1 << 25, 1 << 25}); }, "4503599627370496 bytes"));
}

TEST(Allocator, AFailureAtAnyPointOfTrainingThrowsAndLeaksNothing) {
  for (const bool is_compiled : {false, true}) {
    bool has_finished = false;
    for (int64_t allowed = 0; !has_finished; ++allowed) {
      const CountedScope memory;
      {
        const nn::Sequential net{nn::Linear(5, 20), nn::Tanh(), nn::Linear(20, 3)};
        const optim::Adam adam(net.parameters());
        const Tensor x = randn({4, 5});
        const Tensor y = tensor({0, 1, 2, 0});
        const auto eager = [&](const Tensor& input, const Tensor& target) {
          adam.zero_grad();
          Tensor loss = cross_entropy(net(input), target);
          loss.backward();
          adam.step();
          return loss;
        };
        const auto compiled = compile(eager);
        const auto step = [&] { return is_compiled ? compiled(x, y) : eager(x, y); };
        memory->allowed = memory->allocations + allowed;
        try {
          step();
          has_finished = true;
          EXPECT_GT(allowed, 10);
        } catch (const MemoryError&) {
          memory->allowed = INT64_MAX;
          const auto first = step().item<float>();
          ASSERT_LT(step().item<float>(), first) << "after failing at allocation " << allowed;
        }
      }
      // The generator's state and the constants of fused regions are cached, and small.
      ASSERT_LT(memory->live_bytes, 256) << "after failing at allocation " << allowed;
    }
  }
}

TEST(ThreadPool, PassesOnAnException) {
  const auto body = [](int64_t task, int /*thread*/) {
    if (task == 6) throw IndexError("six");
  };
  EXPECT_TRUE(throws<IndexError>([&] { parallel_for(8, 4, body); }, "six"));
  EXPECT_NO_THROW(parallel_for(6, 4, body));
}

TEST(ThreadPool, WorksInAForkedChild) {
  std::atomic<int64_t> total = 0;
  const auto add = [&](int64_t task, int /*thread*/) { total += task; };
  parallel_for(10, 3, add);
  const pid_t child = fork();
  if (child == 0) {
    parallel_for(10, 3, add);
    _exit(total == 90 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Layout, ReshapeKeepsEachElementInItsPlace) {
  std::mt19937 random(1);
  int views = 0;
  for (int round = 0; round < 3000; ++round) {
    Layout layout = contiguous_layout(float32, {2, 3, 1, 4});
    layout.strides[random() % 4] *= static_cast<int64_t>(random() % 4) - 1;
    Dims order = row_major_order(4);
    std::shuffle(order.begin(), order.end(), random);
    layout = permuted(layout, order);
    Shape shape{2, 2, 2, 3, 1};
    std::shuffle(shape.begin(), shape.end(), random);
    while (random() % 2 == 0 && shape.size() > 1) {
      const size_t axis = random() % (shape.size() - 1);
      shape[axis + 1] *= shape[axis];
      shape.erase(axis);
    }
    const std::optional<Layout> view = reshaped(layout, shape);
    if (!view) continue;
    ++views;
    for (int64_t i = 0; i < 24; ++i)
      ASSERT_EQ(offset_of(*view, view->rank(), i), offset_of(layout, 4, i));
  }
  EXPECT_GT(views, 500);
}

template <class Half>
void check_half(uint16_t infinity) {
  for (uint16_t bits = 0; bits < infinity; ++bits) {
    const float value = Half{bits}.widen();
    ASSERT_EQ(Half::from(value).bits, bits);
    ASSERT_EQ(Half::from(-value).bits, bits | 0x8000);
    if (bits + 1 == infinity) break;
    const float middle = value + (Half{static_cast<uint16_t>(bits + 1)}.widen() - value) / 2;
    ASSERT_EQ(Half::from(middle).bits, bits + bits % 2);
    ASSERT_EQ(Half::from(std::nextafter(middle, 0.0F)).bits, bits);
    ASSERT_EQ(Half::from(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(Half::from(INFINITY).bits, infinity);
  EXPECT_TRUE(std::isnan(Half::from(NAN).widen()));
}

TEST(Element, SixteenBitFloatsRoundToNearestEven) {
  check_half<Float16>(0x7C00);
  check_half<BFloat16>(0x7F80);
  EXPECT_EQ(Float16{0x7BFF}.widen(), 65504);
  EXPECT_EQ(Float16{1}.widen(), 0x1p-24F);
  EXPECT_EQ(Float16::from(65520).bits, 0x7C00);
}

}  // namespace
}  // namespace tensel::test
