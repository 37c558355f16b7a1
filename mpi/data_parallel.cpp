#include <algorithm>

#include "state.h"
#include "tensel/grad_mode.h"
#include "tensel/ops.h"
#include "tensel/tracing.h"

namespace tensel::mpi {
namespace {

/// Sums under way. They are started in the same order on every rank.
class Exchange {
 public:
  explicit Exchange(Communicator ranks) : ranks_(std::move(ranks)) {}

  void start(void* values, int count, DType dtype) {
    MPI_Iallreduce(MPI_IN_PLACE, values, count, datatype_of(dtype), MPI_SUM, ranks_.state().handle,
                   &requests_.emplace_back());
    advance();
  }

  /// MPI moves messages on only while it is being called.
  void advance() {
    int is_done = 0;
    MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &is_done,
                MPI_STATUSES_IGNORE);
  }

  void finish() {
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
  }

 private:
  Communicator ranks_;
  std::vector<MPI_Request> requests_;
};

/// Gradients that travel as one message. Their memory stays in place between steps.
struct Bucket {
  std::vector<Tensor> parameters;
  Tensor values;
};

/// From the last parameter to the first, which is about the order of their gradients.
std::vector<Bucket> make_buckets(const std::vector<Tensor>& parameters, size_t bucket_bytes) {
  const Untraced untraced;
  std::vector<Bucket> buckets;
  for (auto next = parameters.rbegin(); next != parameters.rend();) {
    Bucket& bucket = buckets.emplace_back();
    const DType dtype = sum_dtype(next->dtype());
    int64_t count = 0;
    do {
      count += next->numel();
      bucket.parameters.push_back(*next++);
    } while (next != parameters.rend() && sum_dtype(next->dtype()) == dtype &&
             count * element_size(dtype) < bucket_bytes);
    bucket.values = zeros({count}, dtype);
  }
  return buckets;
}

template <class F>
void for_each_slot(const Bucket& bucket, const F& function) {
  for (int64_t start = 0; const Tensor& parameter : bucket.parameters) {
    function(parameter, bucket.values.narrow(0, start, parameter.numel()).view(parameter.shape()));
    start += parameter.numel();
  }
}

}  // namespace

struct [[gnu::visibility("hidden")]] DataParallel::State {
  nn::Module module;
  DataParallelOptions options;
  std::shared_ptr<Exchange> exchange;
  /// The count, and the loss times the count.
  Tensor totals = zeros({2}, float64);
  std::vector<Tensor> bucketed = {};
  std::vector<Bucket> buckets = {};

  /// Parameters may have been frozen, thawed or replaced since the last call.
  void follow_module() {
    std::vector<Tensor> parameters = module.parameters();
    std::erase_if(parameters, [](const Tensor& p) { return !p.requires_grad() || p.numel() == 0; });
    if (std::ranges::equal(parameters, bucketed, &Tensor::is_same)) return;
    buckets = make_buckets(parameters, options.bucket_bytes);
    bucketed = std::move(parameters);
  }

  void start_sum(const Tensor& values) const {
    host_call(values,
              [exchange = exchange, count = element_count(values),
               dtype = values.dtype()](void* data) { exchange->start(data, count, dtype); },
              {.early = true});
  }

  void finish_sum(const Tensor& values) const {
    host_call(values, [exchange = exchange](void*) { exchange->finish(); });
  }
};

DataParallel::DataParallel(const Communicator& ranks, const nn::Module& module,
                           const DataParallelOptions& options)
    : state_(new State{module, options, std::make_shared<Exchange>(ranks)}) {
  for (const Tensor& parameter : module.parameters()) {
    if (parameter.device() == Device()) continue;
    throw ValueError("mpi::DataParallel: the module must be on the CPU, got one on " +
                     std::string(parameter.device().name()));
  }
  ranks.broadcast(module);
}

Tensor DataParallel::backward(const Tensor& loss, const TensorOrScalar& count) const {
  State& state = *state_;
  const bool is_fixed = count.tensor() == nullptr;
  if (is_fixed && !(count.scalar().to<double>() >= 0)) {
    throw ValueError("mpi::DataParallel: the count must not be negative, got " +
                     std::to_string(count.scalar().to<double>()));
  }
  const bool is_idle = is_fixed && count.scalar().to<double>() == 0;
  if (!is_idle) loss.backward();

  const NoGrad no_grad;
  const Tensor weight =
      is_fixed ? full({}, count.scalar(), float64) : count.tensor()->reshape({}).to(float64);
  const auto weighted = [&](const Tensor& value, DType dtype) {
    if (is_idle || !value.defined()) return zeros({}, dtype);
    const Tensor product = value.to(dtype) * weight.to(dtype);
    return is_fixed ? product : where(weight > 0, product, 0);
  };
  state.totals[0].copy_(weight);
  state.totals.narrow(0, 1, 1).copy_(weighted(is_idle ? loss : loss.reshape({}), float64));
  state.start_sum(state.totals);

  state.follow_module();
  for (const Bucket& bucket : state.buckets) {
    for_each_slot(bucket, [&](const Tensor& parameter, const Tensor& slot) {
      slot.copy_(weighted(parameter.grad(), slot.dtype()));
      host_call(slot, [exchange = state.exchange](void*) { exchange->advance(); }, {.early = true});
    });
    state.start_sum(bucket.values);
  }

  state.finish_sum(state.totals);
  const Tensor scale = where(state.totals[0] > 0, 1 / state.totals[0], 0);
  for (const Bucket& bucket : state.buckets) {
    // The first has waited for all, but this is what keeps the plan from reading the bucket sooner.
    state.finish_sum(bucket.values);
    for_each_slot(bucket, [&](const Tensor& parameter, const Tensor& slot) {
      parameter.set_grad((slot * scale.to(slot.dtype())).to(parameter.dtype()));
    });
  }
  return (state.totals[1] / state.totals[0]).to(loss.defined() ? loss.dtype() : float32);
}

}  // namespace tensel::mpi
