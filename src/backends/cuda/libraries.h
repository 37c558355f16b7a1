#pragma once

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <source_location>

// NVIDIA's libraries are opened when first needed, so a program starts without them, and a process
// that stays on the CPU never maps them. Each table throws a DeviceError if its library is missing.

// clang-format off
#define TENSEL_DRIVER_FUNCTIONS(X)                                                                 \
  X(cuInit) X(cuGetErrorString) X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDeviceGetName)          \
  X(cuDevicePrimaryCtxRetain) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuStreamCreate)             \
  X(cuStreamSynchronize) X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuMemPoolCreate)          \
  X(cuMemPoolSetAttribute) X(cuMemPoolTrimTo) X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync)         \
  X(cuMemGetInfo) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuModuleLoadData)                    \
  X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernel) X(cuGraphCreate)                  \
  X(cuGraphDestroy) X(cuGraphAddNode) X(cuGraphInstantiate) X(cuGraphLaunch)                       \
  X(cuGraphExecNodeSetParams) X(cuGraphExecDestroy) X(cuPointerGetAttributes)
#define TENSEL_NVRTC_FUNCTIONS(X)                                                                  \
  X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram)       \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
#define TENSEL_BLAS_FUNCTIONS(X)                                                                   \
  X(cublasLtGetStatusString) X(cublasLtCreate) X(cublasLtMatmulDescInit_internal)                  \
  X(cublasLtMatmulDescSetAttribute) X(cublasLtMatrixLayoutInit_internal)                           \
  X(cublasLtMatrixLayoutSetAttribute) X(cublasLtMatmulPreferenceInit_internal)                     \
  X(cublasLtMatmulPreferenceSetAttribute) X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmul)
#define TENSEL_DNN_FUNCTIONS(X)                                                                    \
  X(cudnnGetErrorString) X(cudnnCreate) X(cudnnSetStream) X(cudnnCreateTensorDescriptor)           \
  X(cudnnSetTensorNdDescriptorEx) X(cudnnDestroyTensorDescriptor) X(cudnnCreateFilterDescriptor)   \
  X(cudnnSetFilterNdDescriptor) X(cudnnDestroyFilterDescriptor)                                    \
  X(cudnnCreateConvolutionDescriptor) X(cudnnSetConvolutionNdDescriptor)                           \
  X(cudnnSetConvolutionGroupCount) X(cudnnSetConvolutionMathType)                                  \
  X(cudnnDestroyConvolutionDescriptor) X(cudnnGetConvolutionForwardAlgorithm_v7)                   \
  X(cudnnGetConvolutionBackwardDataAlgorithm_v7) X(cudnnGetConvolutionBackwardFilterAlgorithm_v7)  \
  X(cudnnConvolutionForward) X(cudnnConvolutionBackwardData) X(cudnnConvolutionBackwardFilter)
// clang-format on

namespace tensel::cuda {

#define TENSEL_POINTER(function) decltype(&::function) function;
struct Driver {
  TENSEL_DRIVER_FUNCTIONS(TENSEL_POINTER)
};
struct Nvrtc {
  TENSEL_NVRTC_FUNCTIONS(TENSEL_POINTER)
};
struct Blas {
  TENSEL_BLAS_FUNCTIONS(TENSEL_POINTER)
};
struct Dnn {
  TENSEL_DNN_FUNCTIONS(TENSEL_POINTER)
};
#undef TENSEL_POINTER

const Driver& driver();
const Nvrtc& nvrtc();
const Blas& blas();
const Dnn& dnn();

// Each throws a DeviceError, or a MemoryError, unless the status is success.
void check(CUresult status, std::source_location where = std::source_location::current());
void check(nvrtcResult status, std::source_location where = std::source_location::current());
void check(cublasStatus_t status, std::source_location where = std::source_location::current());
void check(cudnnStatus_t status, std::source_location where = std::source_location::current());

}  // namespace tensel::cuda
