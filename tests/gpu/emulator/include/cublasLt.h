#pragma once

// As much of cuBLASLt as a product with a bias needs. blas.cpp has the product.

#include <cublas_v2.h>

#include <array>
#include <cstddef>
#include <cstring>

using cublasLtHandle_t = struct cublasLtContext*;

enum cublasLtPointerMode_t { CUBLASLT_POINTER_MODE_HOST, CUBLASLT_POINTER_MODE_DEVICE };
enum cublasLtEpilogue_t { CUBLASLT_EPILOGUE_BIAS = 4 };
enum cublasLtMatmulDescAttributes_t {
  CUBLASLT_MATMUL_DESC_TRANSA,
  CUBLASLT_MATMUL_DESC_TRANSB,
  CUBLASLT_MATMUL_DESC_POINTER_MODE,
  CUBLASLT_MATMUL_DESC_EPILOGUE,
  CUBLASLT_MATMUL_DESC_BIAS_POINTER
};
enum cublasLtMatmulPreferenceAttributes_t {
  CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
  CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
  CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
  CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
  CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES
};

// The last of each list has 8 bytes, and the others 4.
struct cublasLtAttributes {
  cublasStatus_t set(int attribute, const void* value, size_t bytes) {
    if (bytes != (attribute == 4 ? 8U : 4U)) return CUBLAS_STATUS_INVALID_VALUE;
    values[attribute] = 0;
    std::memcpy(&values[attribute], value, bytes);
    return CUBLAS_STATUS_SUCCESS;
  }

  std::array<uint64_t, 5> values;
};
using cublasLtMatmulDescOpaque_t = cublasLtAttributes;
using cublasLtMatmulPreferenceOpaque_t = cublasLtAttributes;

struct cublasLtMatrixLayoutOpaque_t {
  cudaDataType_t type;
  int64_t rows;
  int64_t cols;
  int64_t ld;
};

struct cublasLtMatmulAlgo_t {
  cublasLtMatmulPreferenceOpaque_t chosen_for;
};

struct cublasLtMatmulHeuristicResult_t {
  cublasLtMatmulAlgo_t algo;
  size_t workspaceSize;
};

inline cublasStatus_t cublasLtMatmulDescInit(cublasLtMatmulDescOpaque_t* description,
                                             cublasComputeType_t, cudaDataType_t) {
  *description = {};
  return CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDescOpaque_t* description,
                                                     cublasLtMatmulDescAttributes_t attribute,
                                                     const void* value, size_t bytes) {
  return description->set(attribute, value, bytes);
}

inline cublasStatus_t cublasLtMatmulPreferenceInit(cublasLtMatmulPreferenceOpaque_t* preference) {
  *preference = {{256, 256, 256, 256, 0}};
  return CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasLtMatmulPreferenceSetAttribute(
    cublasLtMatmulPreferenceOpaque_t* preference, cublasLtMatmulPreferenceAttributes_t attribute,
    const void* value, size_t bytes) {
  return preference->set(attribute, value, bytes);
}

inline cublasStatus_t cublasLtMatrixLayoutInit(cublasLtMatrixLayoutOpaque_t* layout,
                                               cudaDataType_t type, int64_t rows, int64_t cols,
                                               int64_t ld) {
  *layout = {type, rows, cols, ld};
  return CUBLAS_STATUS_SUCCESS;
}

// The real one may have no kernel for a product. This one has none unless all strides are even.
inline cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t, cublasLtMatmulDescOpaque_t*, cublasLtMatrixLayoutOpaque_t* a,
    cublasLtMatrixLayoutOpaque_t* b, cublasLtMatrixLayoutOpaque_t* c, cublasLtMatrixLayoutOpaque_t*,
    cublasLtMatmulPreferenceOpaque_t* preference, int, cublasLtMatmulHeuristicResult_t* results,
    int* found) {
  *found = (a->ld | b->ld | c->ld) % 2 == 0 ? 1 : 0;
  *results = {{*preference}, 64};
  return *found == 1 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

// D = alpha op(A) op(B) + beta C, and the bias is added to each column.
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDescOpaque_t* description,
                              const void* alpha, const void* a,
                              cublasLtMatrixLayoutOpaque_t* a_layout, const void* b,
                              cublasLtMatrixLayoutOpaque_t* b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayoutOpaque_t* c_layout, void* d,
                              cublasLtMatrixLayoutOpaque_t* d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, struct CUstream_st* stream);
