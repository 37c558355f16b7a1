// Every rank runs each test. None may leave one early, so there is no ASSERT.

#include <gtest/gtest.h>
#include <mpi.h>

#include <cmath>
#include <thread>

#include "tensel/mpi.h"
#include "tensel/tensel.h"

namespace tensel::mpi {
namespace {

using Step = std::function<Tensor(const Tensor&, const Tensor&)>;

nn::Sequential make_net(uint64_t seed) {
  manual_seed(seed);
  return {nn::Conv2d(1, 4, 3), nn::Tanh(), nn::MaxPool2d(2), nn::Flatten(),
          nn::Linear(16, 40),  nn::Tanh(), nn::Linear(40, 3)};
}

struct Examples {
  explicit Examples(int64_t rows) {
    manual_seed(7);
    x = randn({rows, 1, 6, 6});
    y = randint(0, 3, {rows});
  }
  Tensor x;
  Tensor y;
};

/// SGD shows a gradient's scale, which Adam would hide.
Step make_step(const nn::Layer& net, std::optional<DataParallel> parallel = {}) {
  const optim::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9});
  return [=](const Tensor& x, const Tensor& y) {
    sgd.zero_grad();
    Tensor loss = cross_entropy(net(x), y);
    if (parallel) {
      loss = parallel->backward(loss, x.size(0));
    } else {
      loss.backward();
    }
    sgd.step();
    return loss;
  };
}

Tensor weights_of(const nn::Module& module) {
  std::vector<Tensor> parts;
  for (const auto& [name, tensor] : module.state_dict())
    parts.push_back(tensor.flatten().to(float32));
  return cat(parts);
}

void expect_like(const nn::Module& parallel, const nn::Module& alone) {
  const Tensor own = weights_of(parallel);
  const Tensor first = own.clone();
  world().broadcast(first);
  EXPECT_TRUE(equal(own, first));
  EXPECT_LT((own - weights_of(alone)).abs().max().item<double>(), 2e-6);
}

TEST(DataParallel, MatchesOneProcessWithTheSameGlobalBatch) {
  // Batches of 7 part unevenly, and the last one, of 1, leaves ranks with nothing.
  const Examples data(29);
  const data::BatchOptions options{.batch_size = 7, .shuffle = true};
  const nn::Sequential alone = make_net(0);
  const Step step_alone = make_step(alone);
  std::vector<double> losses;
  for (int epoch = 0; epoch < 3; ++epoch) {
    for (const auto [x, y] : data::Batches({data.x, data.y}, options))
      losses.push_back(step_alone(x, y).item<double>());
  }
  EXPECT_GT((weights_of(alone) - weights_of(make_net(0))).abs().max().item<double>(), 0.1);

  for (const bool compiles : {false, true}) {
    for (const size_t bucket_bytes : {1, 500, 1 << 20}) {
      const nn::Sequential net = make_net(world().rank());
      Step step = make_step(net, DataParallel(world(), net, {bucket_bytes}));
      if (compiles) step = compile(step);
      const Batches batches(world(), Rows::Shared, {data.x, data.y}, options);
      size_t steps = 0;
      for (int epoch = 0; epoch < 3; ++epoch) {
        for (const auto [x, y] : batches)
          EXPECT_NEAR(step(x, y).item<double>(), losses[steps++], 1e-5);
      }
      EXPECT_EQ(steps, losses.size());
      expect_like(net, alone);
    }
  }
}

TEST(DataParallel, RanksWithUnequalDataTakeTheSameSteps) {
  // Rank 0 has three batches, rank 1 part of one, and any other rank no row at all.
  const Examples data(13);
  const Tensor rows[] = {arange(10), arange(10, 13), arange(0)};
  const Tensor own = rows[std::min(world().rank(), 2)];
  const nn::Sequential net = make_net(0);
  const auto step = compile(make_step(net, DataParallel(world(), net)));
  const Batches batches(world(), Rows::Own,
                        {index_select(data.x, 0, own), index_select(data.y, 0, own)},
                        {.batch_size = 4});
  for (const auto [x, y] : batches) step(x, y);

  const nn::Sequential alone = make_net(0);
  const Step step_alone = make_step(alone);
  for (const Tensor& batch : {tensor({0, 1, 2, 3, 10, 11, 12}), arange(4, 8), arange(8, 10)})
    step_alone(index_select(data.x, 0, batch), index_select(data.y, 0, batch));
  expect_like(net, alone);
}

TEST(DataParallel, WeighsByACountThatDependsOnTheData) {
  const Examples data(12);
  // All of rank 0's targets are ignored, so its loss is NaN.
  data.y.narrow(0, 0, 7).fill_(-100);
  const nn::Sequential alone = make_net(0);
  make_step(alone)(data.x, data.y);

  const nn::Sequential net = make_net(0);
  const DataParallel parallel(world(), net);
  const optim::SGD sgd(net.parameters(), {.lr = 0.1});
  compile([&](const Tensor& x, const Tensor& y) {
    parallel.backward(cross_entropy(net(x), y), (y >= 0).sum());
    sgd.step();
  })(world().shard(data.x), world().shard(data.y));
  expect_like(net, alone);
}

TEST(DataParallel, FollowsThawingAccumulationAndParametersThatOneRankUses) {
  const nn::Module module;
  const Tensor a = module.register_parameter("a", ones({2}, float64));
  const Tensor b = module.register_parameter("b", ones({2}, bfloat16)).requires_grad_(false);
  const DataParallel parallel(world(), module);
  const bool is_first = world().rank() == 0;
  const auto backward = compile([&] {
    parallel.backward(is_first ? (a * b).sum() : (a * 0).sum(), is_first ? world().size() - 1 : 1);
  });
  backward();
  EXPECT_FALSE(b.grad().defined());
  b.requires_grad_();
  backward();
  EXPECT_TRUE(allclose(a.grad(), full({2}, 1.0, float64)));
  EXPECT_TRUE(equal(b.grad(), full({2}, 0.5, bfloat16)));
}

TEST(DataParallel, SendsWhileTheBackwardPassGoesOn) {
  const nn::Sequential net{nn::Linear(64, 96), nn::Tanh(), nn::Linear(96, 80), nn::Tanh(),
                           nn::Linear(80, 72)};
  const auto step = compile(make_step(net, DataParallel(world(), net, {.bucket_bytes = 1000})));
  step(randn({32, 64}), randint(0, 72, {32}));
  const std::string plan = step.plan().to_string();
  // The buckets of the last two layers, each a weight and a bias.
  for (const int size : {72 * 81, 80 * 97})
    EXPECT_LT(plan.find("host_call [" + std::to_string(size) + "]"), plan.rfind("matmul")) << plan;
}

TEST(Communicator, AveragesLocalTrainingBySampleCount) {
  const Examples data(12);
  const auto rows_of = [](int rank) { return arange(rank, 2 + 4 * rank); };
  const auto train = [&](int rank) {
    nn::Sequential net = make_net(0);
    net.append(nn::BatchNorm1d(3));
    net.set_buffer("mask", tensor({0.1, -static_cast<double>(INFINITY)}), false);
    const Step step = make_step(net);
    for (int i = 0; i < 3; ++i)
      step(index_select(data.x, 0, rows_of(rank)), index_select(data.y, 0, rows_of(rank)));
    return net;
  };
  Tensor expected = zeros({});
  int64_t total = 0;
  for (int rank = 0; rank < world().size(); ++rank) {
    expected = expected + weights_of(train(rank)) * rows_of(rank).numel();
    total += rows_of(rank).numel();
  }
  const nn::Sequential net = train(world().rank());
  world().average(net, static_cast<double>(rows_of(world().rank()).numel()));
  const nn::Module reference;
  reference.set_buffer("all", expected / total);
  expect_like(net, reference);
  EXPECT_EQ(net.get_buffer("mask").to_vector<float>(), (std::vector{0.1f, -INFINITY}));
}

TEST(Communicator, MismatchesAreErrorsOnEveryRank) {
  const int rank = world().rank();
  EXPECT_THROW(DataParallel(world(), nn::Linear(2, rank == 1 ? 3 : 2)), ValueError);
  EXPECT_THROW(Batches(world(), Rows::Shared, {ones({4 + rank})}, {}), ValueError);
  EXPECT_THROW(world().average(nn::Linear(2, 2), rank == 1 ? -1 : 5), ValueError);
  EXPECT_THROW(world().average(nn::Linear(2, 2), 0), ValueError);
  EXPECT_THROW(compile([](const Tensor& x) { return world().sum(x); })(ones({1})), TraceError);
}

TEST(Communicator, TakesAGroupOfTheProgramsOwn) {
  const int rank = world().rank();
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &group);
  const Communicator ranks = Communicator::from_handle(MPI_Comm_c2f(group));
  MPI_Comm_free(&group);
  EXPECT_EQ(ranks.sum(tensor({1})).item<int>(), (world().size() + 1 - rank % 2) / 2);
}

TEST(World, DividesTheCpusAmongTheRanks) {
  const int cpus = static_cast<int>(std::thread::hardware_concurrency());
  const Communicator ranks = world();
  EXPECT_LE(ranks.sum(tensor({get_num_threads()})).item<int>(), std::max(cpus, ranks.size()));
}

}  // namespace
}  // namespace tensel::mpi
