// cuBLAS's products as its manual defines them: column-major, with the conditions that it lists.

#include <ATen/ATen.h>
#include <cublasLt.h>

#include <algorithm>
#include <bit>

#include "gpu/emulator/memory.h"
#include "gpu/emulator/meter.h"

namespace mezzo::emulator {
namespace {

struct BlasMatrix {
  // As it is stored, from its rows and columns after the operation.
  static BlasMatrix of(const void* data, cudaDataType_t type, cublasOperation_t op, int rows,
                       int cols, int ld, int64_t batch_stride = 0) {
    const bool plain = op == CUBLAS_OP_N;
    return {data, {type, plain ? rows : cols, plain ? cols : rows, ld}, op, batch_stride};
  }

  bool is_valid() const {
    return is_on_device(data) && layout.ld >= std::max<int64_t>(layout.rows, 1);
  }

  // [count, rows, cols], after the operation.
  at::Tensor tensor(int64_t count) const {
    constexpr std::array kTypes{at::kFloat, at::kHalf, at::kBFloat16};
    const at::Tensor stored =
        at::from_blob(const_cast<void*>(data), {count, layout.rows, layout.cols},
                      {batch_stride, 1, layout.ld}, kTypes.at(layout.type));
    return op == CUBLAS_OP_N ? stored : stored.mT();
  }

  const void* data;
  cublasLtMatrixLayoutOpaque_t layout;
  cublasOperation_t op = CUBLAS_OP_N;
  int64_t batch_stride = 0;
};

cublasStatus_t multiply(bool scalars_on_device, const void* alpha, const BlasMatrix& a,
                        const BlasMatrix& b, const void* beta, const BlasMatrix& c,
                        int64_t count = 1, const void* bias = nullptr) {
  if (a.layout.type != b.layout.type ||
      (c.layout.type != CUDA_R_32F && c.layout.type != a.layout.type)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (!a.is_valid() || !b.is_valid() || !c.is_valid() || (bias != nullptr && !is_on_device(bias)) ||
      is_on_device(alpha) != scalars_on_device || is_on_device(beta) != scalars_on_device) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const at::Tensor left = a.tensor(count);
  const at::Tensor right = b.tensor(count);
  const at::Tensor out = c.tensor(count);
  const at::Tensor sums = left.to(at::kFloat).bmm(right.to(at::kFloat));
  if (sums.sizes() != out.sizes()) return CUBLAS_STATUS_INVALID_VALUE;
  sums.mul_(*static_cast<const float*>(alpha));
  // With a beta of 0, C need not hold numbers.
  const float kept = *static_cast<const float*>(beta);
  if (kept != 0) sums.add_(out, kept);
  if (bias != nullptr) {
    sums.add_(at::from_blob(const_cast<void*>(bias), {out.size(1), 1}, out.scalar_type()));
  }
  out.copy_(sums);
  Meter::add({1, static_cast<int64_t>(left.nbytes() + right.nbytes() +
                                      out.nbytes() * (kept != 0 ? 2 : 1))});
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace
}  // namespace mezzo::emulator

// NOLINTBEGIN(readability-identifier-naming)
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType_t a_type, int lda, const void* b,
                            cudaDataType_t b_type, int ldb, const void* beta, void* c,
                            cudaDataType_t c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, a, a_type, lda, 0, b,
                                    b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType_t a_type, int lda, int64_t stride_a,
    const void* b, cudaDataType_t b_type, int ldb, int64_t stride_b, const void* beta, void* c,
    cudaDataType_t c_type, int ldc, int64_t stride_c, int count, cublasComputeType_t /*compute*/,
    cublasGemmAlgo_t /*algorithm*/) {
  using mezzo::emulator::BlasMatrix;
  // The real one could then add partial sums in 16 bits.
  if (c_type != CUDA_R_32F && handle->math_mode == CUBLAS_DEFAULT_MATH) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  return multiply(handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE, alpha,
                  BlasMatrix::of(a, a_type, transa, m, k, lda, stride_a),
                  BlasMatrix::of(b, b_type, transb, k, n, ldb, stride_b), beta,
                  BlasMatrix::of(c, c_type, CUBLAS_OP_N, m, n, ldc, stride_c), count);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDescOpaque_t* description,
                              const void* alpha, const void* a,
                              cublasLtMatrixLayoutOpaque_t* a_layout, const void* b,
                              cublasLtMatrixLayoutOpaque_t* b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayoutOpaque_t* c_layout, void* d,
                              cublasLtMatrixLayoutOpaque_t* d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, CUstream_st* /*stream*/) {
  using mezzo::emulator::BlasMatrix;
  const auto& [transa, transb, pointer_mode, epilogue, bias] = description->values;
  const std::array<const void*, 4> matrices{a, b, c, d};
  for (size_t i = 0; i < matrices.size(); ++i) {
    if (reinterpret_cast<uintptr_t>(matrices.at(i)) % algorithm->chosen_for.values.at(i) != 0) {
      return CUBLAS_STATUS_NOT_SUPPORTED;
    }
  }
  if (c != d || c_layout != d_layout || epilogue != CUBLASLT_EPILOGUE_BIAS ||
      workspace_bytes == 0 || !mezzo::emulator::is_on_device(workspace)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  return multiply(pointer_mode == CUBLASLT_POINTER_MODE_DEVICE, alpha,
                  BlasMatrix{a, *a_layout, static_cast<cublasOperation_t>(transa)},
                  BlasMatrix{b, *b_layout, static_cast<cublasOperation_t>(transb)}, beta,
                  BlasMatrix{d, *d_layout}, 1, std::bit_cast<const void*>(bias));
}
// NOLINTEND(readability-identifier-naming)
