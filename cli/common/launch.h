#pragma once

namespace tensel::cli {

/// What a launcher such as mpirun says of this process.
struct Launch {
  int rank = 0;
  int size = 1;
};

Launch find_launch();

}  // namespace tensel::cli
