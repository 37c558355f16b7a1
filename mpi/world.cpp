// Starting MPI, and sharing a host's CPUs.

#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "state.h"
#include "tensel/runtime.h"

namespace tensel::mpi {
namespace {

/// Finalising waits for the other ranks, which after a failure here may be waiting for this one.
void finalize_after_success(int status, void* /*unused*/) {
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (status == 0 && is_finalized == 0) MPI_Finalize();
}

/// A CPU counts for each of the ranks that may run on it in equal parts. That is right whether the
/// launcher bound them to cores, to sockets or not at all. If a process may have fewer `threads`
/// than CPUs, that is a container's quota, which its ranks share too.
int share_of_cpus(int threads) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof(allowed), &allowed);
  std::vector<int> users(CPU_SETSIZE);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) users[cpu] = CPU_ISSET(cpu, &allowed) ? 1 : 0;
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, host);
  int ranks = 1;
  MPI_Comm_size(host, &ranks);
  MPI_Comm_free(&host);
  constexpr double kRounding = 1e-9;
  double share = kRounding;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    share += CPU_ISSET(cpu, &allowed) ? 1.0 / users[cpu] : 0;
  const int quota = threads < CPU_COUNT(&allowed) ? threads / ranks : threads;
  return std::max(std::min(static_cast<int>(share), quota), 1);
}

Communicator join_world() {
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (is_started == 0) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    on_exit(finalize_after_success, nullptr);
  }
  const int share = share_of_cpus(get_num_threads());
  const char* chosen = std::getenv("TENSEL_NUM_THREADS");
  if (chosen == nullptr || *chosen == '\0') set_num_threads(share);
  return Communicator::from_handle(MPI_Comm_c2f(MPI_COMM_WORLD));
}

}  // namespace

Communicator world() {
  // It is never destroyed, since freeing a communicator is collective and an exit need not be.
  static const auto* const all = new Communicator(join_world());
  return *all;
}

}  // namespace tensel::mpi
