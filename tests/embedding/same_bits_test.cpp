#include <algorithm>

#include "support/expect.h"
#include "support/learners.h"
#include "support/threads.h"

namespace tensel::test {
namespace {

/// Each step's loss, then the state of the network and of its optimiser.
std::vector<Tensor> training_run(const Family& family, bool is_compiled, int epochs, int threads) {
  const ThreadCount scope(threads);
  manual_seed(7);
  const Learner learner = family.make();
  const optim::lr_scheduler::CosineAnnealingLR schedule(learner.adam, epochs);
  const data::Batches batches({learner.inputs(53), Learner::labels(53)},
                              {.batch_size = 48, .shuffle = true});
  std::vector<Tensor> record;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    for (const auto& [x, y] : batches)
      record.push_back(is_compiled ? learner.step(x, y) : learner.eager_step(x, y).detach());
    schedule.step();
  }
  for (const StateDict& state : {learner.net.state_dict(), learner.adam.state_dict()}) {
    for (const auto& [name, value] : state) record.push_back(value);
  }
  return record;
}

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(static_cast<size_t>(tensor.numel()) * element_size(tensor.dtype()), '\0');
  tensor.copy_to_host(bytes.data(), tensor.dtype());
  return bytes;
}

void expect_same_bits(int epochs) {
  for (const Family& family : kFamilies) {
    for (const bool is_compiled : {false, true}) {
      const std::vector<Tensor> expected = training_run(family, is_compiled, epochs, 1);
      for (const int threads : {2, 3, 8}) {
        EXPECT_TRUE(std::ranges::equal(training_run(family, is_compiled, epochs, threads), expected,
                                       {}, bytes_of, bytes_of))
            << family.name << (is_compiled ? ", compiled, " : ", eager, ") << threads << " threads";
      }
    }
  }
}

TEST(SameBits, AtAnyThreadCount) { expect_same_bits(2); }
TEST(SameBits, SoakOverALongRun) { expect_same_bits(200); }

}  // namespace
}  // namespace tensel::test
