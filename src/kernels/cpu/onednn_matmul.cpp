#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <format>
#include <map>
#include <tuple>
#include <type_traits>
#include <unordered_map>

#include "kernels/cpu/library_matmul.h"
#include "kernels/cpu/threads.h"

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

dnnl::matmul::primitive_desc describe(const Product& product) {
  dnnl::primitive_attr attributes;
  // Otherwise $ONEDNN_DEFAULT_FPMATH_MODE could round fp32 and widened fp16 operands to bf16.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // So that all plans share one.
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

struct Plan {
  explicit Plan(const dnnl::matmul::primitive_desc& description)
      : primitive(description), scratchpad(description.scratchpad_desc()) {}

  dnnl::matmul primitive;
  dnnl::memory::desc scratchpad;
};

// oneDNN caches its generated code, but finding it again takes as long as a small product.
const Plan& plan_for(const Product& product) {
  constexpr size_t kMaxPlans = 256;  // A step has a few dozen shapes, and the next has others.
  const auto key_of = [](const Operand& x) {
    return std::array{x.rows, x.cols, x.row_stride, x.col_stride, size_of(x.dtype)};
  };
  const std::tuple key(key_of(product.a), key_of(product.b), product.c_stride, product.accumulate,
                       product.bias != nullptr, thread_count());
  thread_local std::map<std::remove_const_t<decltype(key)>, Plan> plans;
  if (const auto found = plans.find(key); found != plans.end()) return found->second;
  if (plans.size() == kMaxPlans) plans.clear();
  return plans.try_emplace(key, describe(product)).first->second;
}

dnnl::memory scratchpad_for(const Plan& plan) {
  thread_local dnnl::memory largest;
  if (!largest || largest.get_desc().get_size() < plan.scratchpad.get_size()) {
    largest = dnnl::memory(plan.scratchpad, cpu_engine());
  }
  return {plan.scratchpad, cpu_engine(), largest.get_data_handle()};
}

}  // namespace

void onednn_matmul(const Product& product) {
  const Plan& plan = plan_for(product);
  std::unordered_map<int, dnnl::memory> arguments{{DNNL_ARG_SRC, wrap(product.a)},
                                                  {DNNL_ARG_WEIGHTS, wrap(product.b)},
                                                  {DNNL_ARG_DST, wrap(result_of(product))}};
  if (product.bias != nullptr) arguments.emplace(DNNL_ARG_BIAS, wrap(bias_of(product)));
  if (plan.scratchpad.get_size() > 0) arguments.emplace(DNNL_ARG_SCRATCHPAD, scratchpad_for(plan));
  thread_local dnnl::stream stream(cpu_engine());
  plan.primitive.execute(stream, arguments);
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
