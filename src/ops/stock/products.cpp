#include <ATen/ExpandUtils.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/baddbmm.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/matmul.h>
#include <ATen/ops/mm.h>

#include <algorithm>
#include <vector>

#include "ops/matrix_product.h"
#include "ops/stock/kernels.h"
#include "ops/stock/key.h"
#include "ops/stock/serving.h"

namespace mezzo::ops::stock {
namespace {

using Below = c10::impl::ExcludeDispatchKeyGuard;

// A product of one term sums nothing, so rounding would gain nothing. It is how models multiply
// positions with frequencies, which need all their bits.
bool is_sum_of_terms(const at::Tensor& a, const at::Tensor& b) {
  return a.dim() > 0 && b.dim() > 0 && a.size(-1) > 1 &&
         a.size(-1) == b.size(b.dim() == 1 ? 0 : -2);
}

at::IntArrayRef batch_sizes(const at::Tensor& x) {
  return x.sizes().slice(0, std::max<int64_t>(x.dim() - 2, 0));
}

bool takes_matrices(const at::Tensor& a, const at::Tensor& b, int64_t axes) {
  return is_served({a, b}) && a.dim() == axes && b.dim() == axes && is_sum_of_terms(a, b) &&
         batch_sizes(a) == batch_sizes(b);
}

bool takes_addend(const at::Tensor& addend, const at::Tensor& a, const at::Tensor& b) {
  std::vector<int64_t> sizes = a.sizes().vec();
  sizes.back() = b.size(-1);
  return is_served({a, addend}) && at::is_expandable_to(addend.sizes(), sizes);
}

// As `matmul` defines it.
at::Tensor broadcast_product(const at::Tensor& a, const at::Tensor& b) {
  if (a.dim() == 1) return broadcast_product(a.unsqueeze(0), b).squeeze(-2);
  if (b.dim() == 1) return broadcast_product(a, b.unsqueeze(1)).squeeze(-1);
  if (b.dim() == 2) return matrix_product(a, b);
  if (a.dim() == 2) return matrix_product(b.mT(), a.mT()).mT().contiguous();

  const std::vector<int64_t> batch = at::infer_size(batch_sizes(a), batch_sizes(b));
  const auto expanded = [&](const at::Tensor& x) {
    if (batch_sizes(x) == batch) return x;
    std::vector<int64_t> sizes = batch;
    sizes.insert(sizes.end(), {x.size(-2), x.size(-1)});
    return x.expand(sizes);
  };
  // einsum gives a weight a batch of one.
  if (a.dim() == 3 && b.dim() == 3 && b.size(0) == 1) return matrix_product(a, b.squeeze(0));
  return matrix_product(expanded(a), expanded(b));
}

// The addend is never rounded, so it may be a mask of infinities or of fp32's lowest number.
at::Tensor add_product(const at::Tensor& addend, const at::Tensor& a, const at::Tensor& b,
                       const at::Scalar& beta, const at::Scalar& alpha) {
  if (b.dim() == 2 && addend.sizes().equals({b.size(1)}) && alpha.equal(1) && beta.equal(1)) {
    return matrix_product(a, b, addend);
  }
  at::Tensor sum = broadcast_product(a, b);
  if (!alpha.equal(1)) sum.mul_(alpha);
  return beta.equal(0) ? sum : sum.add_(addend, beta);
}

}  // namespace

at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, const OptionalTensor& bias) {
  const Below below(kKey);
  const at::Tensor addend = bias.value_or(at::Tensor());
  if (!is_served({x, weight, addend}) || weight.dim() != 2) return at::linear(x, weight, bias);
  const at::Tensor b = weight.t();
  if (!is_sum_of_terms(x, b)) return at::linear(x, weight, bias);
  if (!addend.defined()) return broadcast_product(x, b);
  if (x.dim() == 1) return broadcast_product(x, b) + addend;
  return takes_addend(addend, x, b) ? add_product(addend, x, b, 1, 1) : at::linear(x, weight, bias);
}

at::Tensor matmul(const at::Tensor& a, const at::Tensor& b) {
  const Below below(kKey);
  const bool takes = is_served({a, b}) && is_sum_of_terms(a, b) && std::max(a.dim(), b.dim()) > 1;
  return takes ? broadcast_product(a, b) : at::matmul(a, b);
}

at::Tensor mm(const at::Tensor& a, const at::Tensor& b) {
  const Below below(kKey);
  return takes_matrices(a, b, 2) ? matrix_product(a, b) : at::mm(a, b);
}

at::Tensor bmm(const at::Tensor& a, const at::Tensor& b) {
  const Below below(kKey);
  return takes_matrices(a, b, 3) ? broadcast_product(a, b) : at::bmm(a, b);
}

at::Tensor addmm(const at::Tensor& addend, const at::Tensor& a, const at::Tensor& b,
                 const at::Scalar& beta, const at::Scalar& alpha) {
  const Below below(kKey);
  return takes_matrices(a, b, 2) && takes_addend(addend, a, b)
             ? add_product(addend, a, b, beta, alpha)
             : at::addmm(addend, a, b, beta, alpha);
}

at::Tensor baddbmm(const at::Tensor& addend, const at::Tensor& a, const at::Tensor& b,
                   const at::Scalar& beta, const at::Scalar& alpha) {
  const Below below(kKey);
  return takes_matrices(a, b, 3) && takes_addend(addend, a, b)
             ? add_product(addend, a, b, beta, alpha)
             : at::baddbmm(addend, a, b, beta, alpha);
}

}  // namespace mezzo::ops::stock
