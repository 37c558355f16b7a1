#include <tensel/mpi.h>
#include <tensel/ops/creation.h>

#include <iostream>

// With an argument, rank 1 fails while the others wait for it.
int main(int argc, char** /*argv*/) {
  const auto world = tensel::mpi::world();
  if (argc > 1 && world.rank() == 1) return 7;
  const int ranks = world.sum(tensel::ones({})).item<int>();
  if (world.rank() == 0) std::cout << ranks << " ranks\n";
}
