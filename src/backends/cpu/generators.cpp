// The kernels with no tensor to read: Iota and Random.

#include "backends/cpu/generators.h"

#include <numbers>
#include <numeric>

#include "backends/cpu/interpreter.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/partition.h"
#include "core/element.h"

namespace tensel::cpu {
namespace {

constexpr int64_t kCounters = kRandomBlock / 2;
using Words = std::array<uint32_t, kRandomBlock>;

/// Calls `value(words, i)` for the elements in a range, of which each block gives `per_block`.
template <class T, class Value>
void fill_from_blocks(RandomLoop loop, RandomKey key, int64_t per_block, int64_t first,
                      int64_t count, T* values, Value value) {
  Words words;
  for (int64_t done = 0; done < count;) {
    const int64_t start = (first + done) % per_block;
    const int64_t taken = std::min(per_block - start, count - done);
    loop(key, (first + done) / per_block * kCounters, words.data());
    for (int64_t i = 0; i < taken; ++i) values[done + i] = value(words, start + i);
    done += taken;
  }
}

/// Box and Muller's transform of uniform u and v, given 1, -2 and 2 pi: sqrt(-2 log(1 - u)) cos(2
/// pi v).
Program normal_program(DType dtype) {
  Program program{std::vector(5, dtype), {}, {}};
  const auto emit = [&](Op op, ValueId a, ValueId b = 0) {
    return program.append({op, dtype, {a, b}});
  };
  const ValueId radius = emit(Op::Sqrt, emit(Op::Mul, emit(Op::Log, emit(Op::Sub, 2, 0)), 3));
  program.outputs = {emit(Op::Mul, radius, emit(Op::Cos, emit(Op::Mul, 1, 4)))};
  return program;
}

/// Each block of results takes two blocks of the stream.
template <class T>
void fill_normal(const Interpreter& transform, const RandomStream& stream, int64_t begin,
                 int64_t end, T* values) {
  static constexpr std::array<T, 3> kConstants{1, -2, 2 * std::numbers::pi_v<T>};
  alignas(64) std::array<std::array<T, kRandomBlock>, 2> uniform;
  for (int64_t first = begin; first < end; first += kRandomBlock) {
    const int64_t count = std::min(kRandomBlock, end - first);
    stream.fill(2 * first, count, uniform[0].data());
    stream.fill(2 * first + kRandomBlock, count, uniform[1].data());
    const std::array blocks{block_of(uniform[0].data(), 0), block_of(uniform[1].data(), 0),
                            block_of(&kConstants[0], 0, 0), block_of(&kConstants[1], 0, 0),
                            block_of(&kConstants[2], 0, 0), block_of(values + first, 0)};
    transform.run(blocks.data(), 1, count);
  }
}

/// Fisher and Yates's shuffle, which here also makes the numbers.
void fill_permutation(const RandomStream& stream, int64_t length, int64_t* values) {
  std::array<double, kRandomBlock> uniform;
  for (int64_t first = 0; first < length; first += kRandomBlock) {
    const int64_t count = std::min(kRandomBlock, length - first);
    stream.fill(first, count, uniform.data());
    for (int64_t i = first; i < first + count; ++i) {
      values[i] = i;
      std::swap(values[i],
                values[static_cast<int64_t>(uniform[i - first] * static_cast<double>(i + 1))]);
    }
  }
}

}  // namespace

// The seed enciphers the number of the call, which gives each call a key of its own.
RandomStream::RandomStream(RandomLoop loop, const int64_t* key) : loop_(loop) {
  const auto seed = static_cast<uint64_t>(key[0]);
  const auto call = static_cast<uint64_t>(key[1]);
  Words words;
  loop({static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)}, call - call % kCounters,
       words.data());
  key_ = {words[call % kCounters], words[kCounters + call % kCounters]};
}

void RandomStream::fill(int64_t first, int64_t count, float* values) const {
  fill_from_blocks(loop_, key_, kRandomBlock, first, count, values,
                   [](const Words& words, int64_t i) {
                     return static_cast<float>(static_cast<int32_t>(words[i] >> 8)) * 0x1p-24F;
                   });
}

void RandomStream::fill(int64_t first, int64_t count, double* values) const {
  fill_from_blocks(loop_, key_, kCounters, first, count, values, [](const Words& words, int64_t i) {
    return static_cast<int32_t>(words[i] >> 6) * 0x1p-26 +
           static_cast<int32_t>(words[kCounters + i] >> 5) * 0x1p-53;
  });
}

KernelPointer prepare(const prim::Random& primitive, const KernelRequest& /*request*/) {
  const int64_t length = primitive.shape.product();
  const RandomLoop loop = find_random_loop();
  if (primitive.distribution == prim::Distribution::Permutation) {
    return make_kernel([=](const Launch& launch) {
      fill_permutation({loop, launch.input<int64_t>(0)}, length, launch.output<int64_t>(0));
    });
  }
  const bool is_normal = primitive.distribution == prim::Distribution::Normal;
  const Partition partition(length, is_normal ? 3 : 0.8, kRandomBlock);
  return with_float_type(primitive.dtype, [&]<class T>(T) {
    return make_kernel(
        [=, transform = Interpreter(normal_program(primitive.dtype))](const Launch& launch) {
          const RandomStream stream(loop, launch.input<int64_t>(0));
          partition.run([&](int64_t begin, int64_t end, int /*thread*/) {
            T* values = launch.output<T>(0);
            is_normal ? fill_normal(transform, stream, begin, end, values)
                      : stream.fill(begin, end - begin, values + begin);
          });
        });
  });
}

KernelPointer prepare(const prim::Iota& primitive, const KernelRequest& /*request*/) {
  return make_kernel([partition = Partition(primitive.count, 0.2, 64)](const Launch& launch) {
    auto* values = launch.output<int64_t>(0);
    partition.run([&](int64_t begin, int64_t end, int /*thread*/) {
      std::iota(values + begin, values + end, begin);
    });
  });
}

}  // namespace tensel::cpu
