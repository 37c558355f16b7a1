#include "backends/cuda/dnn.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "backends/cuda/gpu.h"
#include "backends/cuda/product.h"

namespace tensel::cuda {
namespace {

constexpr size_t kLargestDnnWorkspace = size_t{1} << 30;

/// The library's handle serves one thread at a time.
class DnnHandle {
 public:
  DnnHandle() : lock_(shared().mutex) {
    if (shared().handle == nullptr) check(dnn().cudnnCreate(&shared().handle));
  }
  operator cudnnHandle_t() const { return shared().handle; }

 private:
  struct Shared {
    std::mutex mutex;
    cudnnHandle_t handle = nullptr;
  };
  static Shared& shared() {
    static auto* const one = new Shared;
    return *one;
  }

  std::lock_guard<std::mutex> lock_;
};

template <class Descriptor>
std::shared_ptr<Descriptor> make_descriptor(cudnnStatus_t (*create)(Descriptor**),
                                            cudnnStatus_t (*destroy)(Descriptor*)) {
  Descriptor* made = nullptr;
  check(create(&made));
  return {made, destroy};
}

/// The library wants ints, and two spatial dimensions at least: one is `unit`, put in at `place`.
std::vector<int> as_ints(const Dims& values, size_t place, int unit) {
  std::vector<int> result(values.begin(), values.end());
  if (values.size() == place + 1) result.insert(result.begin() + static_cast<int>(place), unit);
  return result;
}

/// It pads both ends alike, and counts in 32 bits.
bool suits_dnn(const prim::Window& window, const std::array<Shape, 3>& shapes) {
  for (size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const int64_t room = window.input[axis] + 2 * window.before[axis] -
                         window.dilation[axis] * (window.kernel[axis] - 1) - 1;
    if (window.before[axis] < 0 || room < 0 ||
        room / window.stride[axis] + 1 != window.output[axis] ||
        std::max({window.before[axis], window.stride[axis], window.dilation[axis]}) > INT16_MAX)
      return false;
  }
  return window.kernel.size() <= 3 && std::ranges::all_of(shapes, [](const Shape& shape) {
           return shape.product() > 0 && shape.product() <= INT32_MAX;
         });
}

/// Of dense channels-last arrays.
struct Descriptors {
  Descriptors(DType dtype, const prim::Window& window, int64_t groups,
              const std::array<Shape, 3>& shapes) {
    const cudnnDataType_t type = dtype == float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
    const int rank = std::max(4, static_cast<int>(shapes[0].size()));
    const auto sizes = [&](size_t i) { return as_ints(shapes[i], 2, 1); };
    check(dnn().cudnnSetTensorNdDescriptorEx(y.get(), CUDNN_TENSOR_NHWC, type, rank,
                                             sizes(0).data()));
    check(dnn().cudnnSetTensorNdDescriptorEx(x.get(), CUDNN_TENSOR_NHWC, type, rank,
                                             sizes(1).data()));
    check(dnn().cudnnSetFilterNdDescriptor(weight.get(), type, CUDNN_TENSOR_NHWC, rank,
                                           sizes(2).data()));
    check(dnn().cudnnSetConvolutionNdDescriptor(
        convolution.get(), rank - 2, as_ints(window.before, 0, 0).data(),
        as_ints(window.stride, 0, 1).data(), as_ints(window.dilation, 0, 1).data(),
        CUDNN_CROSS_CORRELATION, type));
    check(dnn().cudnnSetConvolutionGroupCount(convolution.get(), static_cast<int>(groups)));
    check(dnn().cudnnSetConvolutionMathType(
        convolution.get(), uses_tf32(dtype) ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH));
  }

  static std::shared_ptr<cudnnTensorStruct> make_tensor() {
    return make_descriptor(dnn().cudnnCreateTensorDescriptor, dnn().cudnnDestroyTensorDescriptor);
  }

  std::shared_ptr<cudnnTensorStruct> x = make_tensor();
  std::shared_ptr<cudnnTensorStruct> y = make_tensor();
  std::shared_ptr<cudnnFilterStruct> weight =
      make_descriptor(dnn().cudnnCreateFilterDescriptor, dnn().cudnnDestroyFilterDescriptor);
  std::shared_ptr<cudnnConvolutionStruct> convolution = make_descriptor(
      dnn().cudnnCreateConvolutionDescriptor, dnn().cudnnDestroyConvolutionDescriptor);
};

/// The library's three directions have the same form: `search` and `run` take the descriptors of
/// two known arrays, of the convolution and of the result.
template <class Candidate>
bool emit_direction(const Job& job, auto search, auto run, const Operands& known, auto first,
                    auto second, auto convolution, auto result) {
  const DType dtype = known[0].layout.dtype;
  std::array<Candidate, 16> candidates{};
  int count = 0;
  const cudnnStatus_t status = search(DnnHandle(), first.get(), second.get(), convolution.get(),
                                      result.get(), candidates.size(), &count, candidates.data());
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  check(status);
  const auto end = candidates.begin() + count;
  const auto best = std::find_if(candidates.begin(), end, [&](const Candidate& candidate) {
    return candidate.status == CUDNN_STATUS_SUCCESS &&
           candidate.determinism == CUDNN_DETERMINISTIC &&
           candidate.memory <= kLargestDnnWorkspace &&
           (uses_tf32(dtype) || candidate.mathType != CUDNN_TENSOR_OP_MATH);
  });
  if (best == end) return false;

  const Dims order = channels_last_order(known[0].layout.rank());
  const Operand a = in_order(job.stages, known[0], order);
  const Operand b = in_order(job.stages, known[1], order);
  const Operand workspace = job.stages.workspace(best->memory);
  emit_with_epilogue(job.stages, job.epilogue(), order, [&](const Operand& output) {
    job.stages.add([=, chosen = *best](const Launch& launch, CUstream stream) {
      const DnnHandle handle;
      check(dnn().cudnnSetStream(handle, stream));
      check(run(handle, scaling(dtype, 1), first.get(), a.address(launch), second.get(),
                b.address(launch), convolution.get(), chosen.algo,
                workspace_address(workspace, launch), chosen.memory, scaling(dtype, 0),
                result.get(), output.address(launch)));
    });
  });
  return true;
}

}  // namespace

bool emit_dnn_convolution(const Job& job, Unknown unknown, const prim::Window& window,
                          int64_t groups) {
  const Shape& first = job.in[0].layout.shape;
  const Shape& second = job.in[1].layout.shape;
  const Shape& result = job.out[0].layout.shape;
  // Of the output, the input and the weight.
  const std::array<Shape, 3> shapes = unknown == Unknown::Output ? std::array{result, first, second}
                                      : unknown == Unknown::Input
                                          ? std::array{first, result, second}
                                          : std::array{second, first, result};
  if (!suits_dnn(window, shapes)) return false;
  const ContextScope scope;
  const Descriptors d(job.in[0].layout.dtype, window, groups, shapes);
  const Dnn& library = dnn();
  if (unknown == Unknown::Output) {
    return emit_direction<cudnnConvolutionFwdAlgoPerf_t>(
        job, library.cudnnGetConvolutionForwardAlgorithm_v7, library.cudnnConvolutionForward,
        {job.in[0], job.in[1]}, d.x, d.weight, d.convolution, d.y);
  }
  if (unknown == Unknown::Input) {
    return emit_direction<cudnnConvolutionBwdDataAlgoPerf_t>(
        job, library.cudnnGetConvolutionBackwardDataAlgorithm_v7,
        library.cudnnConvolutionBackwardData, {job.in[1], job.in[0]}, d.weight, d.y, d.convolution,
        d.x);
  }
  return emit_direction<cudnnConvolutionBwdFilterAlgoPerf_t>(
      job, library.cudnnGetConvolutionBackwardFilterAlgorithm_v7,
      library.cudnnConvolutionBackwardFilter, {job.in[0], job.in[1]}, d.x, d.y, d.convolution,
      d.weight);
}

}  // namespace tensel::cuda
