#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <format>
#include <unordered_map>

#include "kernels/cpu/library_matmul.h"

namespace mezzo::kernels {
namespace {

using Type = dnnl::memory::data_type;

const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::memory::desc describe(const Operand& x) {
  // oneDNN infers the layout from the strides, so an axis of size 1 needs a plausible one too.
  const dnnl::memory::dims strides = x.col_stride == 1
                                         ? dnnl::memory::dims{std::max(x.row_stride, x.cols), 1}
                                         : dnnl::memory::dims{1, std::max(x.col_stride, x.rows)};
  return {{x.rows, x.cols}, x.dtype == Dtype::bf16 ? Type::bf16 : Type::f32, strides};
}

dnnl::memory wrap(const Operand& x) {
  // oneDNN has no read-only memory type.
  return {describe(x), cpu_engine(), const_cast<void*>(x.data)};
}

Operand result_of(const Product& product) {
  return {product.c, Dtype::fp32, product.a.rows, product.b.cols, product.c_stride};
}

Operand bias_of(const Product& product) {
  return {product.bias, Dtype::fp32, 1, product.b.cols};
}

// Cheap for a shape that has been seen: oneDNN caches the generated code.
dnnl::matmul::primitive_desc plan(const Product& product) {
  dnnl::primitive_attr attributes;
  // Otherwise $ONEDNN_DEFAULT_FPMATH_MODE could round fp32 and widened fp16 operands to bf16.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  if (product.accumulate) {
    dnnl::post_ops operations;
    operations.append_sum();
    attributes.set_post_ops(operations);
  }
  const dnnl::memory::desc bias =
      product.bias != nullptr ? describe(bias_of(product)) : dnnl::memory::desc();
  return {cpu_engine(), describe(product.a),          describe(product.b),
          bias,         describe(result_of(product)), attributes};
}

}  // namespace

void onednn_matmul(const Product& product) {
  std::unordered_map<int, dnnl::memory> arguments{{DNNL_ARG_SRC, wrap(product.a)},
                                                  {DNNL_ARG_WEIGHTS, wrap(product.b)},
                                                  {DNNL_ARG_DST, wrap(result_of(product))}};
  if (product.bias != nullptr) arguments.emplace(DNNL_ARG_BIAS, wrap(bias_of(product)));
  thread_local dnnl::stream stream(cpu_engine());
  dnnl::matmul(plan(product)).execute(stream, arguments);
  stream.wait();
}

bool onednn_has_bf16() {
  // Each of oneDNN's x86 instruction sets is a bit mask that contains those below it. On plain
  // AVX-512 it emulates bf16, more slowly than it multiplies fp32.
  static const bool native = [] {
    constexpr auto kNeeded = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & kNeeded) == kNeeded;
  }();
  return native;
}

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return std::format("{}.{}.{}", version->major, version->minor, version->patch);
}

}  // namespace mezzo::kernels
