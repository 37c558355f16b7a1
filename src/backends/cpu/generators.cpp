// The kernels with no tensor to read: Iota and Random.

#include "backends/cpu/generators.h"

#include <numeric>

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
  const Partition partition(primitive.shape.product(), 0.8, kRandomBlock);
  return with_float_type(primitive.dtype, [&]<class T>(T) {
    return make_kernel([partition, loop = find_random_loop()](const Launch& launch) {
      const RandomStream stream(loop, launch.input<int64_t>(0));
      partition.run([&](int64_t begin, int64_t end, int /*thread*/) {
        stream.fill(begin, end - begin, launch.output<T>(0) + begin);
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
