#pragma once

// cuBLAS's products as its manual defines them: column-major, with the conditions that it lists.

#include <algorithm>
#include <cstdint>

#include "gpu/emulator/half_types.h"
#include "gpu/emulator/memory.h"

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS,
  CUBLAS_STATUS_INVALID_VALUE,
  CUBLAS_STATUS_NOT_SUPPORTED
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cudaDataType_t { CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF };
enum cublasComputeType_t { CUBLAS_COMPUTE_32F };
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT };

struct cublasContext {
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
};
using cublasHandle_t = cublasContext*;

inline const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "invalid value" : "not supported";
}

inline cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode) {
  *mode = handle->pointer_mode;
  return CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  handle->pointer_mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

// C = alpha op(A) op(B) + beta C, where op(A) is m x k and op(B) is k x n.
inline cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                                   cublasOperation_t transb, int m, int n, int k, const void* alpha,
                                   const void* a, cudaDataType_t a_type, int lda, const void* b,
                                   cudaDataType_t b_type, int ldb, const void* beta, void* c,
                                   cudaDataType_t c_type, int ldc, cublasComputeType_t,
                                   cublasGemmAlgo_t) {
  using mezzo::emulator::is_on_device;
  if (a_type != b_type || c_type != CUDA_R_32F) return CUBLAS_STATUS_NOT_SUPPORTED;
  const bool scalars_on_device = handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
  if (std::min({m, n, k}) < 0 || lda < std::max(1, transa == CUBLAS_OP_N ? m : k) ||
      ldb < std::max(1, transb == CUBLAS_OP_N ? k : n) || ldc < std::max(1, m) ||
      !is_on_device(a) || !is_on_device(b) || !is_on_device(c) ||
      is_on_device(alpha) != scalars_on_device || is_on_device(beta) != scalars_on_device) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto element = [a_type](const void* x, cublasOperation_t op, int64_t ld, int i, int j) {
    const int64_t index = op == CUBLAS_OP_N ? i + j * ld : j + i * ld;
    if (a_type == CUDA_R_32F) return static_cast<const float*>(x)[index];
    const uint16_t bits = static_cast<const uint16_t*>(x)[index];
    return a_type == CUDA_R_16F ? mezzo::emulator::widen_fp16(bits)
                                : mezzo::emulator::widen_bf16(bits);
  };
  const float kept = *static_cast<const float*>(beta);
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < m; ++i) {
      float sum = 0;
      for (int l = 0; l < k; ++l)
        sum += element(a, transa, lda, i, l) * element(b, transb, ldb, l, j);
      float& out = static_cast<float*>(c)[i + int64_t{j} * ldc];
      // With a beta of 0, C need not hold numbers.
      out = *static_cast<const float*>(alpha) * sum + (kept == 0 ? 0 : kept * out);
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

// The strides are in elements.
inline cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType_t a_type, int lda, int64_t stride_a,
    const void* b, cudaDataType_t b_type, int ldb, int64_t stride_b, const void* beta, void* c,
    cudaDataType_t c_type, int ldc, int64_t stride_c, int count, cublasComputeType_t compute,
    cublasGemmAlgo_t algorithm) {
  const int64_t bytes = a_type == CUDA_R_32F ? 4 : 2;
  for (int i = 0; i < count; ++i) {
    const cublasStatus_t status = cublasGemmEx(
        handle, transa, transb, m, n, k, alpha, static_cast<const char*>(a) + i * stride_a * bytes,
        a_type, lda, static_cast<const char*>(b) + i * stride_b * bytes, b_type, ldb, beta,
        static_cast<float*>(c) + i * stride_c, c_type, ldc, compute, algorithm);
    if (status != CUBLAS_STATUS_SUCCESS) return status;
  }
  return CUBLAS_STATUS_SUCCESS;
}
