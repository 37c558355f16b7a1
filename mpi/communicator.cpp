#include <algorithm>
#include <cmath>

#include "state.h"
#include "tensel/grad_mode.h"
#include "tensel/ops.h"
#include "tensel/tracing.h"

namespace tensel::mpi {
namespace {

/// A copy that MPI may write to.
Tensor staged(const char* operation, const Tensor& tensor, DType dtype) {
  if (is_tracing()) {
    throw TraceError(std::string(operation) + ": it cannot be compiled; call it between steps");
  }
  return empty(tensor.shape(), dtype).copy_(tensor.detach());
}

std::vector<Tensor> tensors_of(const nn::Module& module) {
  std::vector<Tensor> tensors = module.parameters();
  for (const Tensor& buffer : module.buffers()) tensors.push_back(buffer);
  return tensors;
}

/// MPI would hang on messages of different sizes, or mix them up.
void require_alike(const char* operation, const std::vector<Tensor>& tensors, MPI_Comm ranks) {
  std::string description;
  for (const Tensor& tensor : tensors) {
    description += to_string(tensor.shape()).append(to_string(tensor.dtype()));
    description += tensor.requires_grad() ? "+" : "";
  }
  const auto hash = static_cast<int64_t>(std::hash<std::string>()(description) >> 1);
  int64_t extremes[] = {hash, -hash};
  MPI_Allreduce(MPI_IN_PLACE, extremes, 2, MPI_INT64_T, MPI_MAX, ranks);
  if (extremes[0] != -extremes[1]) {
    throw ValueError(
        std::string(operation) +
        ": the module must have the same shapes, dtypes and frozen parameters on every rank");
  }
}

}  // namespace

Communicator::State::State(MPI_Comm original) {
  MPI_Comm_dup(original, &handle);
  MPI_Comm_set_errhandler(handle, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(handle, &rank);
  MPI_Comm_size(handle, &size);
}

Communicator::State::~State() {
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (is_finalized == 0) MPI_Comm_free(&handle);
}

Communicator Communicator::from_handle(int64_t fortran_handle) {
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (is_started == 0) throw ValueError("mpi::from_handle: MPI must have been started");
  return Communicator(std::make_shared<State>(MPI_Comm_f2c(static_cast<MPI_Fint>(fortran_handle))));
}

int Communicator::rank() const { return state_->rank; }
int Communicator::size() const { return state_->size; }

Tensor Communicator::shard(const Tensor& rows) const {
  const int64_t start = rows.size(0) * rank() / size();
  return rows.narrow(0, start, rows.size(0) * (rank() + 1) / size() - start);
}

Tensor Communicator::sum(const Tensor& tensor) const {
  const Tensor total = staged("mpi::sum", tensor, sum_dtype(tensor.dtype()));
  MPI_Allreduce(MPI_IN_PLACE, total.data_ptr(), element_count(total), datatype_of(total.dtype()),
                MPI_SUM, state_->handle);
  return (is_floating_point(tensor.dtype()) ? total.to(tensor.dtype()) : total).to(tensor.device());
}

void Communicator::broadcast(const Tensor& tensor) const {
  const Tensor values = staged("mpi::broadcast", tensor, tensor.dtype());
  const size_t size = element_size(tensor.dtype());
  const MPI_Datatype word =
      size == 1 ? MPI_UINT8_T
                : (size == 2 ? MPI_UINT16_T : (size == 4 ? MPI_UINT32_T : MPI_UINT64_T));
  MPI_Bcast(values.data_ptr(), element_count(values), word, 0, state_->handle);
  const NoGrad no_grad;
  if (rank() != 0) tensor.copy_(values);
}

void Communicator::broadcast(const nn::Module& module) const {
  const std::vector<Tensor> tensors = tensors_of(module);
  require_alike("mpi::broadcast", tensors, state_->handle);
  for (const Tensor& tensor : tensors) broadcast(tensor);
}

void Communicator::average(const nn::Module& module, double samples) const {
  require_alike("mpi::average", tensors_of(module), state_->handle);
  // A bad count spoils the total, so that every rank throws.
  const auto total = sum(full({}, samples >= 0 ? samples : NAN, float64)).item<double>();
  if (!std::isfinite(total) || total <= 0) {
    throw ValueError(
        "mpi::average: no rank's samples may be negative, and some must be positive, got " +
        std::to_string(samples) + " here and " + std::to_string(total) + " in all");
  }
  // One message for each dtype, since on a slow link each costs a round trip. Buffers go in
  // float64, from which a constant comes back as it was.
  std::vector<Tensor> singles;
  std::vector<Tensor> doubles;
  for (const Tensor& parameter : module.parameters()) {
    if (parameter.requires_grad())
      (parameter.dtype() == float64 ? doubles : singles).push_back(parameter);
  }
  for (const Tensor& buffer : module.buffers()) {
    if (is_floating_point(buffer.dtype())) doubles.push_back(buffer);
  }
  const NoGrad no_grad;
  for (const auto& [dtype, tensors] : {std::pair(float32, singles), std::pair(float64, doubles)}) {
    if (tensors.empty()) continue;
    std::vector<Tensor> parts;
    for (const Tensor& tensor : tensors) parts.push_back(tensor.flatten().to(dtype));
    const Tensor own = cat(parts);
    const Tensor mean = sum(samples > 0 ? own * (samples / total) : zeros_like(own));
    for (int64_t start = 0; const Tensor& tensor : tensors) {
      tensor.copy_(mean.narrow(0, start, tensor.numel()).reshape(tensor.shape()));
      start += tensor.numel();
    }
  }
}

}  // namespace tensel::mpi
