#include "gpu/emulator/device.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/ScopeExit.h>
#include <cublas_v2.h>
#include <torch/library.h>

#include <atomic>
#include <set>
#include <string_view>
#include <utility>

#include "gpu/emulator/memory.h"
#include "gpu/emulator/meter.h"

namespace mezzo::emulator {
namespace {

constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;

at::Device only_device() {
  return {kType, 0};
}

std::atomic<int64_t> waits = 0;
thread_local bool in_op = false;  // The copies that emulate an op are not the caller's.

struct DeviceAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* data = emulator::allocate(bytes);
    return {data, data, release, only_device()};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
} allocator;

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kType; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  at::Device getDevice() const override { return only_device(); }
  at::Device exchangeDevice(at::Device /*device*/) const override { return only_device(); }
  void setDevice(at::Device /*device*/) const override {}
  void uncheckedSetDevice(at::Device /*device*/) const noexcept override {}
  c10::Stream getStream(at::Device /*device*/) const override {
    return c10::Stream(c10::Stream::DEFAULT, only_device());
  }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex /*index*/) const override {
    return generator;
  }

  at::Generator generator = at::detail::createCPUGenerator(0);
};

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                 std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator,
                                   c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                   c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                         std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(sizes, strides, &allocator,
                                           c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                           c10::dtype_or_default(dtype));
}

int64_t bytes_on_device(const c10::IValue& value) {
  int64_t bytes = 0;
  if (value.isList()) {
    for (const c10::IValue& element : value.toListRef()) bytes += bytes_on_device(element);
  } else if (value.isTensor() && value.toTensor().defined() && !value.toTensor().is_cpu()) {
    bytes = static_cast<int64_t>(value.toTensor().nbytes());
  }
  return bytes;
}

at::Tensor copy_from(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  const auto on_host = [](const at::Tensor& x) {
    return x.is_cpu() ? x : at::from_blob(x.data_ptr(), x.sizes(), x.strides(), x.scalar_type());
  };
  if (!in_op && (to.is_cpu() || (from.is_cpu() && !non_blocking))) ++waits;
  if (!in_op) Meter::add({1, bytes_on_device(from) + bytes_on_device(to)});
  on_host(to).copy_(on_host(from));
  return to;
}

at::Tensor resize_and_copy_from(const at::Tensor& from, const at::Tensor& to) {
  return copy_from(from, to.sizes() == from.sizes() ? to : to.resize_(from.sizes()), false);
}

void refuse_host_tensors(const c10::IValue& argument, const std::string& op) {
  if (argument.isList()) {
    for (const c10::IValue& element : argument.toListRef()) refuse_host_tensors(element, op);
  } else if (argument.isTensor()) {
    const at::Tensor& x = argument.toTensor();
    TORCH_CHECK(!x.defined() || !x.is_cpu() || x.dim() == 0, op, " was given a tensor of the CPU");
  }
}

void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  // Their result, or its size, goes to the host.
  static const std::set<std::string_view> waiting{"aten::_local_scalar_dense",
                                                  "aten::equal",
                                                  "aten::masked_select",
                                                  "aten::nonzero",
                                                  "aten::bincount",
                                                  "aten::_unique2",
                                                  "aten::repeat_interleave"};
  const std::string& name = op.schema().name();
  if (waiting.contains(name)) ++waits;
  // An op that gets here is one launch, and is taken to move each of its arguments once.
  Traffic launch{.launches = 1};
  for (const c10::IValue& argument : torch::jit::last(stack, op.schema().arguments().size())) {
    refuse_host_tensors(argument, name);
    launch.bytes += bytes_on_device(argument);
  }
  if (!in_op) Meter::add(launch);
  const auto leave = c10::make_scope_exit([outer = std::exchange(in_op, true)] { in_op = outer; });
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

struct Registration {
  Registration() {
    c10::register_privateuse1_backend("emulated");
    c10::SetAllocator(kType, &allocator);
    at::RegisterPrivateUse1HooksInterface(&hooks);
    others.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_host>());
    aten.impl("empty.memory_format", empty);
    aten.impl("empty_strided", empty_strided);
    aten.impl("_copy_from", copy_from);
    aten.impl("_copy_from_and_resize", resize_and_copy_from);
    aten.impl("as_strided", at::native::as_strided_tensorimpl);
    aten.impl("view", at::native::view);
    aten.impl("_reshape_alias", at::native::_reshape_alias);
    aten.impl("resize_", at::native::resize_);
    // Lets Module::to move a parameter in place.
    aten.impl("_has_compatible_shallow_copy_type",
              [](const at::Tensor& /*self*/, const at::Tensor& /*from*/) { return true; });
  }

  Guard guard;
  c10::impl::DeviceGuardImplRegistrar registrar{kType, &guard};
  Hooks hooks;
  torch::Library others{torch::Library::IMPL, "_", c10::DispatchKey::PrivateUse1, __FILE__, 0};
  torch::Library aten{torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, 0};
};

}  // namespace

ops::cuda::Platform platform(int architecture) {
  // Never destroyed, since autograd's thread for the device outlives every static.
  [[maybe_unused]] static const auto* registration = new Registration;
  static cublasContext blas;
  return {.gpus = {{only_device(), "emulator", architecture, "0"}},
          .stream = []() -> CUstream_st* { return nullptr; },
          .blas = [] { return &blas; },
          .peak_memory = [](at::Device /*device*/) { return int64_t{0}; }};
}

int64_t host_waits() {
  return waits;
}

}  // namespace mezzo::emulator
