#include "cli/common/failure.h"
#include "cli/ranks/ranks.h"
#include "tensel/mpi.h"
#include "tensel/ops/creation.h"

namespace tensel::cli {

Ranks join_ranks(const Launch& launch) {
  const mpi::Communicator world = mpi::world();
  if (world.size() != launch.size) {
    fail<kBadUsage>(
        "{} ranks were started, and MPI connects {}. Use the mpirun of the MPI that this "
        "tensel was built with",
        launch.size, world.size());
  }
  return {
      .rank = world.rank(),
      .size = world.size(),
      .shard = [world](const Tensor& rows) { return world.shard(rows); },
      .sum =
          [world](const std::vector<double>& values) {
            return world.sum(tensor(values)).to_vector<double>();
          },
      .backward_for =
          [world](const nn::Module& module) {
            return [parallel = mpi::DataParallel(world, module)](const Tensor& loss, int64_t rows) {
              return parallel.backward(loss, rows);
            };
          },
  };
}

}  // namespace tensel::cli
