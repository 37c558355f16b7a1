#include "cli/common/launch.h"

#include <cstdlib>
#include <utility>

namespace tensel::cli {

Launch find_launch() {
  // Open MPI's mpirun, that of MPICH and its kin, and Slurm's srun.
  for (const auto& [rank, size] : {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (std::getenv(rank) != nullptr && std::getenv(size) != nullptr)
      return {std::atoi(std::getenv(rank)), std::atoi(std::getenv(size))};
  }
  return {};
}

}  // namespace tensel::cli
