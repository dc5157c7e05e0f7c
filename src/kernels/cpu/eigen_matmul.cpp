#define EIGEN_DONT_PARALLELIZE  // Rows are split below, on the one thread pool.

#include <Eigen/Core>

#include <format>

#include "kernels/cpu/library_matmul.h"
#include "kernels/cpu/threads.h"

namespace mezzo::kernels {
namespace {

template <int kOrder>
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, kOrder>;
template <class Plain>
using View = Eigen::Map<Plain, Eigen::Unaligned, Eigen::OuterStride<>>;

template <class Body>
void with_view(const Operand& x, const Body& body) {
  const auto* data = static_cast<const float*>(x.data);
  if (x.col_stride == 1) {
    body(View<const Matrix<Eigen::RowMajor>>(data, x.rows, x.cols, x.row_stride));
  } else {
    body(View<const Matrix<Eigen::ColMajor>>(data, x.rows, x.cols, x.col_stride));
  }
}

}  // namespace

void eigen_matmul(const Product& product) {
  const int64_t cols = product.b.cols;
  Chunks(product.a.rows, cols).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
    View<Matrix<Eigen::RowMajor>> c(product.c + begin * product.c_stride, end - begin, cols,
                                    product.c_stride);
    if (!product.accumulate) c.setZero();
    if (product.bias != nullptr) c.rowwise() += Eigen::RowVectorXf::Map(product.bias, cols);
    with_view(product.a.block(begin, 0, end - begin, product.a.cols), [&](const auto& a) {
      with_view(product.b, [&](const auto& b) { c.noalias() += a * b; });
    });
  });
}

std::string eigen_version() {
#ifdef EIGEN_VERSION_STRING
  return EIGEN_VERSION_STRING;
#else
  return std::format("{}.{}.{}", EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION);
#endif
}

}  // namespace mezzo::kernels
