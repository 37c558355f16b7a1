#pragma once

#include <mpi.h>

#include <climits>
#include <string>

#include "tensel/mpi.h"

namespace tensel::mpi {

struct [[gnu::visibility("hidden")]] Communicator::State {
  explicit State(MPI_Comm original);
  ~State();
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  MPI_Comm handle = MPI_COMM_NULL;
  int rank = 0;
  int size = 1;
};

/// The dtype in which values are added. MPI has no 16-bit floats.
inline DType sum_dtype(DType dtype) {
  if (!is_floating_point(dtype)) return int64;
  return dtype == float64 ? float64 : float32;
}

/// For a result of `sum_dtype`.
inline MPI_Datatype datatype_of(DType dtype) {
  return dtype == int64 ? MPI_INT64_T : (dtype == float64 ? MPI_DOUBLE : MPI_FLOAT);
}

inline int element_count(const Tensor& tensor) {
  if (tensor.numel() > INT_MAX) {
    throw ShapeError("mpi: a tensor must have under 2^31 elements, got " +
                     to_string(tensor.shape()));
  }
  return static_cast<int>(tensor.numel());
}

}  // namespace tensel::mpi
