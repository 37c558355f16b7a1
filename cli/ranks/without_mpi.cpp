#include "cli/common/failure.h"
#include "cli/ranks/ranks.h"

namespace tensel::cli {

Ranks join_ranks(const Launch& launch) {
  fail<kBadUsage>(
      "this tensel was built without MPI, so its {} ranks would each train alone and write the "
      "same file. Run it without mpirun, or install MPI and build it again",
      launch.size);
}

}  // namespace tensel::cli
