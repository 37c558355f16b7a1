#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "formats/files.h"

namespace tensel {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Training with every kind of state: statistics, moments, a schedule, dropout and shuffling.
struct Training {
  nn::Sequential net{nn::Linear(3, 8), nn::BatchNorm1d(8), nn::Dropout(), nn::Linear(8, 2)};
  optim::AdamW adam{net.parameters(), {.lr = 0.05}};
  optim::lr_scheduler::CosineAnnealingLR schedule{adam, 12};
  data::Batches<2> batches{{sin(arange(30)).reshape({10, 3}), arange(10) % 2},
                           {.batch_size = 4, .shuffle = true}};
  int epoch = 0;
  checkpoint::Parts parts{{"model", net},
                          {"optimizer", adam},
                          {"schedule", schedule},
                          {"batches", batches},
                          {"epoch", epoch}};
  std::function<Tensor(const Tensor&, const Tensor&)> step = [this](const Tensor& x,
                                                                    const Tensor& y) {
    adam.zero_grad();
    Tensor loss = cross_entropy(net(x), y);
    loss.backward();
    adam.step();
    schedule.step();
    return loss;
  };

  explicit Training(bool compiled) {
    if (compiled) step = compile(step);
  }

  /// Returns the losses of the steps that remain.
  std::vector<float> finish(const std::function<void()>& after_step = [] {}) {
    std::vector<float> losses;
    for (; epoch < 3; ++epoch) {
      for (auto [x, y] : batches) {
        losses.push_back(step(x, y).item<float>());
        after_step();
      }
    }
    return losses;
  }
};

using Checkpoint = FileTest;

TEST_F(Checkpoint, ResumingFromAnyStepIsBitIdentical) {
  for (const bool compiled : {false, true}) {
    Training original(compiled);
    int saved = 0;
    const auto save = [&] { checkpoint::save(original.parts, path + std::to_string(saved++)); };
    save();
    const std::vector<float> losses = original.finish(save);
    ASSERT_EQ(losses.size(), 9);

    Training used(compiled);
    used.finish();
    for (int stop = 0; stop < saved; ++stop) {
      Training fresh(compiled);
      for (Training* run : {&fresh, &used}) {
        checkpoint::load(run->parts, path + std::to_string(stop));
        EXPECT_EQ(run->finish(), std::vector(losses.begin() + stop, losses.end())) << stop;
        for (const auto& [name, tensor] : original.net.state_dict()) {
          expect_same(run->net.state_dict().at(name), tensor);
        }
      }
    }
  }
}

TEST_F(Checkpoint, LoadsAllOrNothing) {
  int64_t count = 1;
  double best = 0.25;
  const Tensor history = ones({2});
  const nn::Linear layer(2, 2);
  const nn::Linear wider(2, 3);
  checkpoint::save({{"count", count}, {"best", best}, {"history", history}, {"model", layer}},
                   path);
  count = 2;
  best = 0.5;
  history.zero_();
  rand({1});
  const Tensor random = get_rng_state();

  EXPECT_THAT(
      [&] { checkpoint::load({{"count", count}, {"model", wider}, {"absent", best}}, path); },
      ThrowsMessage<ValueError>(testing::AllOf(HasSubstr(path), HasSubstr("part 'model'"),
                                               HasSubstr("misshapen: 'bias'"),
                                               HasSubstr("part 'absent'"))));
  EXPECT_EQ(count, 2);
  EXPECT_TRUE(equal(get_rng_state(), random));

  checkpoint::load({{"best", best}, {"history", history}}, path);
  EXPECT_EQ(best, 0.25);
  EXPECT_EQ(count, 2);
  EXPECT_TRUE(equal(history, ones({2})));
}

TEST_F(Checkpoint, RefusesOtherVersionsAndFiles) {
  const auto refuses = [&](const safetensors::Metadata& metadata, const char* reason) {
    safetensors::save({}, path, metadata);
    EXPECT_THAT([&] { checkpoint::load({}, path); }, ThrowsMessage<FileError>(HasSubstr(reason)));
  };
  refuses({{"tensel_checkpoint_version", "2"}}, "version 2, and this Tensel reads up to 1");
  refuses({{"tensel_checkpoint_version", "1x"}}, "positive integer");
  refuses({{"tensel_checkpoint_version", "1"}}, "rng_state");
  refuses({}, "no checkpoint version");
  EXPECT_THROW(checkpoint::save({{"a.b", ones({})}}, path), ValueError);
  EXPECT_THROW(checkpoint::save({{"a", ones({})}, {"a", ones({})}}, path), ValueError);
}

TEST_F(Checkpoint, AProcessKilledDuringASaveLeavesTheEarlierOneWhole) {
  const Tensor weights = ones({10'000});
  checkpoint::save({{"weights", weights}}, path);
  const std::string earlier = content();
  weights.zero_();
  // The limit on a file's size makes the kill come at a known byte of the save.
  for (const rlim_t byte : {rlim_t{0}, rlim_t{100}, rlim_t{earlier.size() - 1}}) {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit limit{byte, byte};
      std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
      setrlimit(RLIMIT_FSIZE, &limit);
      [&]() noexcept { checkpoint::save({{"weights", weights}}, path); }();
      _exit(0);
    }
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_TRUE(testing::KilledBySignal(SIGKILL)(status));
    EXPECT_EQ(content(), earlier);
  }
  checkpoint::load({{"weights", weights}}, path);
  EXPECT_TRUE(equal(weights, ones({10'000})));
}

}  // namespace
}  // namespace tensel
