// cuBLAS is column-major, so it sees each matrix transposed and computes out^T = b^T a^T.

#include "kernels/cuda/blas.h"

#include <cublasLt.h>
#include <cublas_v2.h>

#include <bit>
#include <limits>
#include <stdexcept>
#include <string>

#include "kernels/trace.h"

namespace mezzo::kernels::cuda {
namespace {

void check_blas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string("cuBLAS failed in a matrix product: ") +
                           cublasGetStatusString(status));
}

cudaDataType_t blas_type(Dtype dtype) {
  if (dtype == Dtype::fp32) return CUDA_R_32F;
  return dtype == Dtype::fp16 ? CUDA_R_16F : CUDA_R_16BF;
}

int blas_size(int64_t size) {
  if (size > std::numeric_limits<int>::max()) check_blas(CUBLAS_STATUS_NOT_SUPPORTED);
  return static_cast<int>(size);
}

cublasOperation_t operation_on(const Factor& x) {
  return x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

// Of a matrix of `rows` x `cols`, as we count them.
cublasLtMatrixLayoutOpaque_t layout_of(const Factor& x, int64_t rows, int64_t cols) {
  cublasLtMatrixLayoutOpaque_t layout{};
  check_blas(cublasLtMatrixLayoutInit(&layout, blas_type(x.values.dtype),
                                      x.transposed ? rows : cols, x.transposed ? cols : rows,
                                      x.values.stride));
  return layout;
}

// In bytes, up to the 256 that cuBLASLt would assume.
uint32_t alignment_of(const void* data) {
  return 1U << static_cast<unsigned>(std::countr_zero(reinterpret_cast<uintptr_t>(data) | 256U));
}

}  // namespace

void gemm(Queue& queue, const Product& p, const Coefficients& coefficients) {
  const auto& [alpha, beta, on_device] = coefficients;
  const Source& a = p.a.values;
  const Source& b = p.b.values;
  const int m = blas_size(p.m);
  const int n = blas_size(p.n);
  const int k = blas_size(p.k);
  const int batch = blas_size(p.batch);
  const int a_stride = blas_size(a.stride);
  const int b_stride = blas_size(b.stride);
  const cudaDataType_t type = blas_type(a.dtype);
  const cudaDataType_t out_type = blas_type(p.out.dtype);

  // The handle is LibTorch's, so its modes are put back. Partial sums must stay in fp32.
  cublasHandle_t handle = queue.blas();
  cublasPointerMode_t pointer_mode{};
  cublasMath_t math_mode{};
  check_blas(cublasGetPointerMode(handle, &pointer_mode));
  check_blas(cublasGetMathMode(handle, &math_mode));
  check_blas(cublasSetPointerMode(
      handle, on_device ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST));
  check_blas(cublasSetMathMode(
      handle,
      static_cast<cublasMath_t>(math_mode | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)));
  const cublasStatus_t status =
      batch == 1 ? cublasGemmEx(handle, operation_on(p.b), operation_on(p.a), n, m, k, alpha,
                                b.data, type, b_stride, a.data, type, a_stride, beta, p.out.data,
                                out_type, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)
                 : cublasGemmStridedBatchedEx(
                       handle, operation_on(p.b), operation_on(p.a), n, m, k, alpha, b.data, type,
                       b_stride, p.k * p.n, a.data, type, a_stride, p.m * p.k, beta, p.out.data,
                       out_type, n, p.m * p.n, batch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  check_blas(cublasSetMathMode(handle, math_mode));
  check_blas(cublasSetPointerMode(handle, pointer_mode));
  check_blas(status);
}

bool try_gemm_with_bias(Queue& queue, const Product& p, const Coefficients& coefficients) {
  constexpr uint32_t kBiasAlignment = 16;
  constexpr uint64_t kWorkspaceBytes = uint64_t{1} << 20U;  // As LibTorch gives it.
  if (alignment_of(p.bias) < kBiasAlignment) return false;

  cublasLtMatmulDescOpaque_t description{};
  check_blas(cublasLtMatmulDescInit(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const auto describe = [&](cublasLtMatmulDescAttributes_t attribute, const auto& value) {
    check_blas(cublasLtMatmulDescSetAttribute(&description, attribute,
                                              static_cast<const void*>(&value), sizeof value));
  };
  describe(CUBLASLT_MATMUL_DESC_TRANSA, operation_on(p.b));
  describe(CUBLASLT_MATMUL_DESC_TRANSB, operation_on(p.a));
  describe(CUBLASLT_MATMUL_DESC_POINTER_MODE,
           coefficients.on_device ? CUBLASLT_POINTER_MODE_DEVICE : CUBLASLT_POINTER_MODE_HOST);
  describe(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);

  cublasLtMatmulPreferenceOpaque_t preference{};
  check_blas(cublasLtMatmulPreferenceInit(&preference));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check_blas(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof value));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(p.b.values.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(p.a.values.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(p.out.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(p.out.data));

  cublasLtMatrixLayoutOpaque_t a = layout_of(p.a, p.m, p.k);
  cublasLtMatrixLayoutOpaque_t b = layout_of(p.b, p.k, p.n);
  cublasLtMatrixLayoutOpaque_t out = layout_of({{p.out.data, p.out.dtype, p.n}, false}, p.m, p.n);
  // Its manual allows this cast.
  auto* handle = reinterpret_cast<cublasLtHandle_t>(queue.blas());
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle, &description, &b, &a, &out,
                                                               &out, &preference, 1, &best, &found);
  if (status != CUBLAS_STATUS_SUCCESS || found == 0) return false;
  void* workspace = best.workspaceSize > 0 ? queue.scratch(best.workspaceSize) : nullptr;
  Trace::record({"bias", "cublas"});
  check_blas(cublasLtMatmul(handle, &description, coefficients.alpha, p.b.values.data, &b,
                            p.a.values.data, &a, coefficients.beta, p.out.data, &out, p.out.data,
                            &out, &best.algo, workspace, best.workspaceSize, queue.stream()));
  return true;
}

}  // namespace mezzo::kernels::cuda
