#include "ops/cuda/vendor_attention.h"

#include <ATen/Context.h>

#include <algorithm>
#include <mutex>
#include <optional>

#include "kernels/cuda/vendor_operands.h"
#include "kernels/trace.h"
#include "ops/backend.h"
#include "ops/cuda/vendor_kernel.h"
#include "ops/cuda/views.h"

namespace mezzo::ops::cuda {
namespace {

// Lends a device's generator a seed, and then puts it back as it was.
class BorrowedGenerator {
 public:
  BorrowedGenerator(at::Device device, uint64_t seed)
      : generator_(at::globalContext().defaultGenerator(device)) {
    const std::scoped_lock lock(generator_.mutex());
    state_ = generator_.get_state();
    generator_.set_current_seed(seed);
  }
  BorrowedGenerator(const BorrowedGenerator&) = delete;
  BorrowedGenerator& operator=(const BorrowedGenerator&) = delete;
  ~BorrowedGenerator() {
    const std::scoped_lock lock(generator_.mutex());
    generator_.set_state(state_);
  }

 private:
  at::Generator generator_;
  at::Tensor state_;
};

// For a call that one of them takes.
const VendorKernel& kernel_for(const VendorCall& call) {
  const bool is_flash = flash_attention().takes(call.queue.card(), call.operands,
                                                call.operands.q.data.size(1), call.layout);
  return is_flash ? flash_attention() : efficient_attention();
}

// How many of these one query or key meets at most.
int64_t most_met(const Packing& packing, const kernels::KeyBand& band) {
  return std::min(packing.max_length(), band.before + band.after + 1);
}

// Of the largest query and key. The output's gradient is scaled down by the scores' scale, the
// number of queries and the largest of them, and even attention spreads it over all keys. At this
// limit, the scores' gradient is then left about as many bits as bf16 has.
float most_product(const AttentionLayout& layout) {
  const auto pairs = static_cast<double>(most_met(layout.queries, layout.band) *
                                         most_met(layout.keys, layout.band));
  const double largest = std::min(0x1p27 / (layout.scale * pairs), 0x1p15);
  return static_cast<float>(largest * largest);
}

AttentionOperands vendor_operands(TorchQueue& queue, const AttentionOperands& given,
                                  const std::array<at::Tensor, 3>& biases,
                                  const AttentionLayout& layout, Format format, bool* unfit) {
  AttentionOperands operands = given;
  operands.q = room_for(queue, given.q.data, format, Measured::whole);
  operands.k = room_for(queue, given.k.data, format, Measured::whole);
  operands.v = room_for(queue, given.v.data, format, Measured::rows);
  std::array qkv{conversion(source(given.q, biases[0]), operands.q),
                 conversion(source(given.k, biases[1]), operands.k),
                 conversion(source(given.v, biases[2]), operands.v)};
  if (format.range_scaled) {
    qkv[2].marks_lost_rows = true;
    gpu::measure(queue, qkv);
    gpu::convert_for_scores(queue, qkv,
                            {most_product(layout), static_cast<float>(layout.dropout.gain()),
                             maxima_of(given.bias).all, unfit});
  } else {
    gpu::convert(queue, qkv);
  }
  return operands;
}

}  // namespace

// They spend a whole tile on a single query. Sequences and heads are the second and third
// dimensions of their grids. Every card can differentiate heads of up to 128 columns.
bool vendor_takes(const Gpu& card, const AttentionOperands& terms, int64_t width,
                  const AttentionLayout& layout, Format format) {
  constexpr int64_t kLongestGridSide = 65'535;
  const int64_t head_dim = width / layout.heads;
  const bool has_type = format.dtype == at::kHalf || (format.is_narrow() && card.has_bf16());
  if (!has_type || terms.relative.positions.data.defined() ||
      (layout.dropout.active() && SameDropout::active()) || layout.queries.max_length() == 1 ||
      head_dim % 8 != 0 || head_dim > 128 || !(layout.scale > 0) ||
      std::max(layout.queries.sequences(), layout.heads) > kLongestGridSide) {
    return false;
  }
  return flash_attention().takes(card, terms, width, layout) ||
         efficient_attention().takes(card, terms, width, layout);
}

bool fits_normalized_rows(const AttentionLayout& layout, Format format) {
  return !format.range_scaled || most_product(layout) >= gpu::ScoreLimits::kUsualProduct;
}

AttentionSaved vendor_attention(TorchQueue& queue, const AttentionOperands& operands,
                                const std::array<at::Tensor, 3>& biases,
                                const AttentionLayout& layout, Format format, bool* unfit) {
  AttentionSaved saved{vendor_operands(queue, operands, biases, layout, format, unfit)};
  const VendorCall call{queue, saved.operands, layout};
  const VendorKernel& kernel = kernel_for(call);
  kernels::Trace::record({"attention", kernel.name});
  std::optional<BorrowedGenerator> seeded;
  if (layout.dropout.active()) seeded.emplace(queue.card().device, layout.dropout.seed);
  for (const at::Tensor& result : kernel.forward(call)) saved.kept.push_back({result});
  saved.kept.front().scale = saved.operands.v.scale;
  return saved;
}

VendorGradients vendor_attention_backward(TorchQueue& queue, const Scaled& grad,
                                          const AttentionSaved& saved,
                                          const AttentionLayout& layout, Format format,
                                          bool bias_gradient, const bool* unfit) {
  const AttentionOperands& x = saved.operands;
  const Scaled rounded = room_for(queue, grad.data, format, Measured::columns);
  const std::array rounding{conversion(source(grad), rounded)};
  std::vector<at::Tensor> scales(4);  // Of the gradients of q, k, v and the scores.
  if (format.range_scaled) {
    const at::Tensor all = queue.empty({4});
    gpu::measure(queue, rounding);
    gpu::convert_output_gradient(queue,
                                 {.grad = rounding[0],
                                  .scales = {read(x.q.scale), read(x.k.scale), read(x.v.scale)},
                                  .maxima = {maxima_of(x.q), maxima_of(x.k), maxima_of(x.v)},
                                  .head_dim = x.q.data.size(1) / layout.heads,
                                  .most_queries = most_met(layout.queries, layout.band),
                                  .score_scale = static_cast<float>(layout.scale),
                                  .dropout_gain = static_cast<float>(layout.dropout.gain()),
                                  .unfit = unfit,
                                  .result_scales = write(all)});
    scales = all.unbind();
  } else {
    gpu::convert(queue, rounding);
  }

  BiasGradient bias{.scale = scales[3], .unless = unfit};
  if (bias_gradient) bias.total = zeros_for(queue, x.bias);
  const VendorCall call{queue, x, layout};
  const VendorKernel& kernel = kernel_for(call);
  kernels::Trace::record({"attention_backward", kernel.name});
  const std::vector<Scaled>& kept = saved.kept;
  const auto [q, k, v] = kernel.backward(
      call, {kept[0].data, kept[1].data, kept[2].data, kept[3].data}, rounded.data, bias);
  return {{Scaled{q, scales[0]}, {k, scales[1]}, {v, scales[2]}}, bias.total, rounded};
}

}  // namespace mezzo::ops::cuda
