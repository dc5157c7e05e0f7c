// Sends each call to its kernel, or to the reference if that kernel failed its self-check.

#include <format>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "core/compute_scope.h"
#include "core/fail.h"
#include "core/log.h"
#include "kernels/cuda/optimizer.h"
#include "ops/cuda/kernel_backend.h"
#include "ops/cuda/platform.h"
#include "ops/cuda/self_check.h"
#include "ops/cuda/views.h"

namespace mezzo::ops::cuda {
namespace {

class CheckedAccelerator final : public Accelerator {
 public:
  explicit CheckedAccelerator(Platform platform) : platform_(std::move(platform)) {}

  const std::vector<Gpu>& gpus() const override { return platform_.gpus; }
  int64_t peak_memory(at::Device device) const override { return platform_.peak_memory(device); }

  Scaled quantize(const at::Tensor& x, Format format,
                  const at::Tensor& column_sums) const override {
    return choose(Kernel::rounding, x, format.dtype).quantize(x, format, column_sums);
  }

  void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias, const at::Tensor& out,
              bool accumulate) const override {
    choose(Kernel::matmul, out, a.data.scalar_type()).matmul(a, b, bias, out, accumulate);
  }

  Activated activate(const Nonlinearity& function, const at::Tensor& z, const at::Tensor& linear,
                     Format format, bool save) const override {
    return choose(Kernel::activation, z, format.dtype).activate(function, z, linear, format, save);
  }

  Preactivations activate_backward(const Nonlinearity& function, const at::Tensor& grad,
                                   const Preactivations& inputs, Format format,
                                   const at::Tensor& column_sums) const override {
    return choose(Kernel::activation, grad, format.dtype)
        .activate_backward(function, grad, inputs, format, column_sums);
  }

  at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const override {
    return choose(Kernel::rounding, x, at::kFloat).dropout(x, mask);
  }

  Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const override {
    return choose(Kernel::layer_norm, inputs.x, format.dtype).layer_norm(inputs, format, save);
  }

  NormGradients layer_norm_backward(const NormBackwardInputs& inputs) const override {
    return choose(Kernel::layer_norm, inputs.grad, inputs.saved.rows.data.scalar_type())
        .layer_norm_backward(inputs);
  }

  at::Tensor attention(const AttentionOperands& operands, const AttentionLayout& layout,
                       Format format) const override {
    return choose_attention(operands, layout).attention(operands, layout, format);
  }

  AttentionGradients attention_backward(const Scaled& grad, const AttentionOperands& operands,
                                        const AttentionLayout& layout, Format format,
                                        bool bias_gradient) const override {
    return choose_attention(operands, layout)
        .attention_backward(grad, operands, layout, format, bias_gradient);
  }

  at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                           const Scaled& grad) const override {
    const at::ScalarType dtype = grad.data.defined() ? grad.data.scalar_type() : at::kFloat;
    return choose(Kernel::cross_entropy, logits, dtype).cross_entropy(logits, labels, grad);
  }

  bool can_optimize(at::Device device) const override {
    return works(Kernel::optimizer, device, at::kFloat);
  }

  at::Tensor magnitudes(at::Device device,
                        std::span<const std::span<float>> tensors) const override {
    at::Tensor out =
        at::empty({std::ssize(tensors), 2}, at::TensorOptions(device).dtype(at::kDouble));
    TorchQueue queue(platform_, device);
    gpu::magnitudes(queue, tensors, out.data_ptr<double>());
    return out;
  }

  void adamw(at::Device device, std::span<const kernels::AdamWTensor> tensors, float grad_factor,
             const kernels::AdamWConstants& constants) const override {
    TorchQueue queue(platform_, device);
    gpu::adamw(queue, tensors, grad_factor, constants);
  }

 private:
  const Primitives& choose(Kernel kernel, const at::Tensor& x, at::ScalarType dtype) const {
    return works(kernel, x.device(), dtype) ? own_ : reference_primitives();
  }

  const Primitives& choose_attention(const AttentionOperands& operands,
                                     const AttentionLayout& layout) const {
    const at::Tensor& q = operands.q.data;
    if (FlashBackend::takes(operands, layout) &&
        works(Kernel::flash_attention, q.device(), q.scalar_type())) {
      return flash_;
    }
    return choose(Kernel::attention, q, q.scalar_type());
  }

  bool works(Kernel kernel, at::Device device, at::ScalarType dtype) const {
    const std::scoped_lock lock(mutex_);
    const std::tuple key(kernel, device.index(), dtype);
    if (const auto found = verdicts_.find(key); found != verdicts_.end()) return found->second;

    const Gpu& card = platform_.gpus.at(device.index());
    if (dtype == at::kBFloat16 && !card.has_bf16()) {
      fail("{} ({}, sm_{}) has no bf16. Use fp16, which range scaling makes as safe", device.str(),
           card.name, card.architecture);
    }
    const bool is_flash = kernel == Kernel::flash_attention;
    const std::optional<std::string> fault =
        kernel == Kernel::optimizer ? find_optimizer_fault(*this, device)
                                    : find_fault(kernel, is_flash ? flash_ : own_, device, dtype);
    if (fault) {
      log(LogLevel::warning,
          std::format("the {} {} kernel failed its self-check on {} ({}, sm_{}): {}. A slower one "
                      "takes its place",
                      to_string(precision_of({dtype})), to_string(kernel), device.str(), card.name,
                      card.architecture, *fault));
    }
    return verdicts_[key] = !fault;
  }

  Platform platform_;
  KernelBackend own_{platform_};
  FlashBackend flash_{platform_};
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<Kernel, at::DeviceIndex, at::ScalarType>, bool> verdicts_;
};

}  // namespace

std::unique_ptr<Accelerator> make_accelerator(Platform platform) {
  return std::make_unique<CheckedAccelerator>(std::move(platform));
}

}  // namespace mezzo::ops::cuda
