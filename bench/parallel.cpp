// Tensel's side of `./dev bench parallel`, started by mpirun. See ddp.py for what it prints.

#include <algorithm>
#include <iostream>
#include <optional>
#include <string>

#include "models.h"
#include "tensel/mpi.h"
#include "tensel/tensel.h"
#include "timing.h"

namespace ts = tensel;

int main(int argc, char** argv) {
  constexpr int kCheckedSteps = 5;
  if (argc != 3) {
    std::cerr << "usage: mpirun -n RANKS tensel_bench_mpi WORKLOAD STEPS\n";
    return 2;
  }
  const ts::mpi::Communicator world = ts::mpi::world();
  ts::set_num_threads(1);
  ts::manual_seed(0);
  const bench::Workload workload = bench::make_workload(argv[1]);
  std::optional<ts::mpi::DataParallel> parallel;
  if (world.size() > 1) parallel.emplace(world, workload.model);
  const ts::optim::Adam adam(workload.model.parameters());

  for (const auto& [is_split, exchanges] : {std::pair(true, true), {false, true}, {true, false}}) {
    const auto step = ts::compile([&](const ts::Tensor& x, const ts::Tensor& y) {
      adam.zero_grad();
      ts::Tensor loss = ts::cross_entropy(workload.model(x), y);
      if (parallel && exchanges) {
        loss = parallel->backward(loss, x.size(0));
      } else {
        loss.backward();
      }
      adam.step();
      return loss;
    });
    const ts::Tensor x = is_split ? world.shard(workload.inputs[0]) : workload.inputs[0];
    const ts::Tensor y = is_split ? world.shard(workload.targets[0]) : workload.targets[0];
    ts::Tensor loss;
    for (int i = 0; i < kCheckedSteps; ++i) loss = step(x, y);
    std::vector<double> times(std::stoul(argv[2]));
    for (double& seconds : times) seconds = bench::seconds_of([&] { step(x, y); });
    std::ranges::sort(times);
    if (world.rank() == 0)
      std::cout << times.at(times.size() / 2) << ' ' << loss.item<double>() << '\n';
  }
}
