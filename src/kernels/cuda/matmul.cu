#include "kernels/cuda/matmul.h"

#include <cublas_v2.h>

#include "kernels/cuda/map_rows.cuh"

namespace mezzo::kernels::cuda {
namespace {

void check_blas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string("cuBLAS failed in a matrix product: ") +
                           cublasGetStatusString(status));
}

// What the product is added to.
struct Start : AsFetched {
  __device__ std::array<float, 1> fetch(int64_t row, int64_t column) const {
    const float kept = product.accumulate ? product.out[row * product.n + column] : 0;
    return {product.bias != nullptr ? kept + product.bias[column] : kept};
  }

  Product product;
};

struct Coefficients {
  Source a;
  Source b;
  float beta;
  float* alpha_and_beta;
};

__global__ void __launch_bounds__(kThreads) write_coefficients(Coefficients args) {
  if (thread_index() != 0) return;
  args.alpha_and_beta[0] = scale_of(args.a) * scale_of(args.b);
  args.alpha_and_beta[1] = args.beta;
}

cudaDataType_t blas_type(Dtype dtype) {
  if (dtype == Dtype::fp32) return CUDA_R_32F;
  return dtype == Dtype::fp16 ? CUDA_R_16F : CUDA_R_16BF;
}

int blas_size(int64_t size) {
  if (size > std::numeric_limits<int>::max()) check_blas(CUBLAS_STATUS_NOT_SUPPORTED);
  return static_cast<int>(size);
}

// cuBLAS is column-major, so it sees each matrix transposed and computes out^T = b^T a^T. Since the
// result is fp32, so is every partial sum, whatever reductions the handle allows.
void gemm(cublasHandle_t handle, const Product& p, const float* alpha_and_beta,
          cublasPointerMode_t where) {
  const auto operation = [](const Factor& x) { return x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const int m = blas_size(p.m);
  const int n = blas_size(p.n);
  const int k = blas_size(p.k);
  const int batch = blas_size(p.batch);
  cublasPointerMode_t before{};
  check_blas(cublasGetPointerMode(handle, &before));
  check_blas(cublasSetPointerMode(handle, where));
  const void* a = p.a.values.data;
  const void* b = p.b.values.data;
  const cudaDataType_t type = blas_type(p.a.values.dtype);
  const int a_stride = p.a.transposed ? m : k;
  const int b_stride = p.b.transposed ? k : n;
  const cublasStatus_t status =
      batch == 1 ? cublasGemmEx(handle, operation(p.b), operation(p.a), n, m, k, alpha_and_beta, b,
                                type, b_stride, a, type, a_stride, alpha_and_beta + 1, p.out,
                                CUDA_R_32F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)
                 : cublasGemmStridedBatchedEx(
                       handle, operation(p.b), operation(p.a), n, m, k, alpha_and_beta, b, type,
                       b_stride, p.k * p.n, a, type, a_stride, p.m * p.k, alpha_and_beta + 1, p.out,
                       CUDA_R_32F, n, p.m * p.n, batch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  check_blas(cublasSetPointerMode(handle, before));  // The handle is LibTorch's.
  check_blas(status);
}

}  // namespace

void matmul(Queue& queue, const Product& product) {
  if (product.m == 0 || product.n == 0) return;
  const bool prefilled = product.bias != nullptr || product.k == 0;
  if (prefilled) {
    map_rows(queue, "bias", {product.m, product.n}, Start{{}, product},
             std::array{MapOutput{{product.out}}});
  }
  if (product.k == 0) return;

  const Source& a = product.a.values;
  const Source& b = product.b.values;
  Trace::record({"matmul", "cublas", to_string(a.dtype)},
                product.batch * product.m * product.n * product.k);
  const float beta = prefilled || product.accumulate ? 1 : 0;
  if (a.scale == nullptr && b.scale == nullptr) {
    gemm(queue.blas(), product, std::array{1.0F, beta}.data(), CUBLAS_POINTER_MODE_HOST);
    return;
  }
  auto* on_device = static_cast<float*>(queue.scratch(2 * sizeof(float)));
  launch(queue, "coefficients", write_coefficients, 1, {a, b, beta, on_device});
  gemm(queue.blas(), product, on_device, CUBLAS_POINTER_MODE_DEVICE);
}

}  // namespace mezzo::kernels::cuda
