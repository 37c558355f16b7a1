#include "backends/cuda/blas.h"

#include <algorithm>
#include <array>
#include <optional>

#include "backends/cuda/gpu.h"
#include "backends/cuda/product.h"

namespace tensel::cuda {
namespace {

constexpr size_t kBlasWorkspace = size_t{32} << 20;
constexpr uint32_t kVectorBytes = 16;

cublasLtHandle_t blas_handle() {
  static const cublasLtHandle_t handle = [] {
    cublasLtHandle_t made = nullptr;
    check(blas().cublasLtCreate(&made));
    return made;
  }();
  return handle;
}

cudaDataType blas_type(DType dtype) { return dtype == float32 ? CUDA_R_32F : CUDA_R_64F; }

Layout with_matrices_transposed(Layout layout) {
  std::swap(layout.shape.back(), layout.shape[layout.rank() - 2]);
  std::swap(layout.strides.back(), layout.strides[layout.rank() - 2]);
  return layout;
}

/// Matrices as the library sees them: stored by columns, and then perhaps transposed.
struct Matrices {
  static std::optional<Matrices> of(const Layout& given) {
    const size_t row = given.rank() - 2;
    const bool is_transposed = given.strides[row] != 1;
    const Layout layout = is_transposed ? with_matrices_transposed(given) : given;
    const Layout batch = merged_axes(layout, row_major_order(row));
    const int64_t step = batch.rank() == 0 ? 0 : batch.strides[0];
    if (layout.numel() == 0 || layout.strides[row] != 1 ||
        layout.strides.back() < layout.shape[row] || batch.rank() > 1 || step < 0 ||
        std::max(layout.strides.back(), batch.numel()) > INT32_MAX)
      return std::nullopt;

    Matrices result{{}, is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N};
    check(blas().cublasLtMatrixLayoutInit_internal(&result.layout, sizeof result.layout,
                                                   blas_type(layout.dtype), layout.shape[row],
                                                   layout.shape.back(), layout.strides.back()));
    const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      check(
          blas().cublasLtMatrixLayoutSetAttribute(&result.layout, attribute, &value, sizeof value));
    };
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(batch.numel()));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, step);
    return result;
  }

  cublasLtMatrixLayoutOpaque_t layout;
  cublasOperation_t operation;
};

struct BlasProduct {
  BlasProduct(DType dtype, const Matrices& left, const Matrices& right, const Matrices& result)
      : dtype(dtype), a(left.layout), b(right.layout), c(result.layout) {
    const cublasComputeType_t arithmetic = dtype == float64   ? CUBLAS_COMPUTE_64F
                                           : uses_tf32(dtype) ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                              : CUBLAS_COMPUTE_32F;
    check(blas().cublasLtMatmulDescInit_internal(&operation, sizeof operation, arithmetic,
                                                 blas_type(dtype)));
    check(blas().cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                                &left.operation, sizeof left.operation));
    check(blas().cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSB,
                                                &right.operation, sizeof right.operation));
  }

  std::optional<cublasLtMatmulHeuristicResult_t> find_algorithm(uint32_t alignment) {
    cublasLtMatmulPreferenceOpaque_t wishes;
    check(blas().cublasLtMatmulPreferenceInit_internal(&wishes, sizeof wishes));
    const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(blas().cublasLtMatmulPreferenceSetAttribute(&wishes, attribute, &value, sizeof value));
    };
    set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kBlasWorkspace);
    for (const auto attribute :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      set(attribute, alignment);
    cublasLtMatmulHeuristicResult_t result;
    int count = 0;
    const cublasStatus_t status = blas().cublasLtMatmulAlgoGetHeuristic(
        blas_handle(), &operation, &a, &b, &c, &c, &wishes, 1, &result, &count);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status);
    return count > 0 ? std::optional(result) : std::nullopt;
  }

  /// By value, because the library takes its descriptors as mutable.
  static void run(BlasProduct self, const cublasLtMatmulHeuristicResult_t& algorithm,
                  const std::array<std::byte*, 3>& arrays, void* workspace, CUstream stream) {
    check(blas().cublasLtMatmul(blas_handle(), &self.operation, scaling(self.dtype, 1), arrays[0],
                                &self.a, arrays[1], &self.b, scaling(self.dtype, 0), arrays[2],
                                &self.c, arrays[2], &self.c, &algorithm.algo, workspace,
                                algorithm.workspaceSize, stream));
  }

  DType dtype;
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t a;
  cublasLtMatrixLayoutOpaque_t b;
  cublasLtMatrixLayoutOpaque_t c;
};

}  // namespace

bool emit_blas_matmul(Stages& stages, const Operand& a, const Operand& b, const Region& epilogue) {
  // The library writes columns, so a result in rows is computed as its transpose.
  const size_t rank = a.layout.rank();
  Dims order = row_major_order(rank);
  const bool is_by_rows = epilogue.order().back() != order[rank - 2];
  if (!is_by_rows) std::swap(order[rank - 2], order[rank - 1]);
  const auto describe = [&](const Layout& layout) {
    return Matrices::of(is_by_rows ? with_matrices_transposed(layout) : layout);
  };
  const Operand& first = is_by_rows ? b : a;
  const Operand& second = is_by_rows ? a : b;
  const DType dtype = a.layout.dtype;
  const std::optional<Matrices> left = describe(first.layout);
  const std::optional<Matrices> right = describe(second.layout);
  const std::optional<Matrices> result = describe(dense_layout(dtype, epilogue.shape(), order));
  if (!left || !right || !result) return false;

  const ContextScope scope;
  BlasProduct product(dtype, *left, *right, *result);
  const auto aligned = product.find_algorithm(kVectorBytes);
  const auto unaligned = product.find_algorithm(element_size(dtype));
  if (!aligned || !unaligned) return false;
  const Operand workspace =
      stages.workspace(std::max(aligned->workspaceSize, unaligned->workspaceSize));
  emit_with_epilogue(stages, epilogue, order, [&](const Operand& output) {
    stages.add([=](const Launch& launch, CUstream stream) {
      const std::array arrays{first.address(launch), second.address(launch),
                              output.address(launch)};
      const bool is_aligned = std::ranges::all_of(arrays, [](const std::byte* array) {
        return reinterpret_cast<uintptr_t>(array) % kVectorBytes == 0;
      });
      BlasProduct::run(product, is_aligned ? *aligned : *unaligned, arrays,
                       workspace_address(workspace, launch), stream);
    });
  });
  return true;
}

}  // namespace tensel::cuda
