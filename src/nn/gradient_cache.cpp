#include "mezzo/nn/gradient_cache.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/cat.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "mezzo/core/autocast.h"
#include "ops/autograd.h"

namespace mezzo {
namespace {

// Dropout takes its seeds from the CPU's generator on every device.
class DropoutSeeds {
 public:
  DropoutSeeds() {
    const std::scoped_lock lock(generator_.mutex());
    state_ = generator_.get_state();
  }

  void restore() const {
    at::Generator generator = generator_;
    const std::scoped_lock lock(generator.mutex());
    generator.set_state(state_);
  }

 private:
  at::Generator generator_ = at::detail::getDefaultCPUGenerator();
  at::Tensor state_;
};

std::vector<Batch> split_into_chunks(const Batch& batch, int64_t chunk_size) {
  const int64_t sequences = batch.packing.sequences();
  std::vector<Batch> chunks;
  for (int64_t begin = 0; begin < sequences; begin += chunks.back().packing.sequences()) {
    chunks.push_back(batch.sequences(begin, std::min(chunk_size, sequences - begin)));
  }
  return chunks;
}

// All that it takes to run the chunks a second time, to the same bits.
struct ChunkedPass {
  std::shared_ptr<torch::nn::Module> module;
  EmbedFunction embed;
  std::vector<Batch> chunks;
  Format format;
  bool training;
  DropoutSeeds seeds;
  GradientObserver gradients = LayerWatch::gradient_observer();

  at::Tensor forward() const {
    const c10::NoGradGuard no_graph;
    std::vector<at::Tensor> embeddings;
    embeddings.reserve(chunks.size());
    for (const Batch& chunk : chunks) embeddings.push_back(embed(chunk));
    return at::cat(embeddings);
  }

  // `gradient` is [sequences, width].
  void backward(const at::Tensor& gradient) const {
    const auto* selection = torch::autograd::get_current_graph_task_exec_info();
    if (selection != nullptr && !selection->empty()) {
      fail("gradient caching adds to every parameter's grad(); call backward() without inputs");
    }
    if (module->is_training() != training) {
      fail("gradient caching runs the encoder again; call train() or eval() after backward()");
    }
    const auto resume = c10::make_scope_exit([now = DropoutSeeds()] { now.restore(); });
    seeds.restore();

    // On a GPU this is autograd's thread, which the forward pass's watch does not reach.
    std::optional<LayerWatch> watch;
    if (gradients && !LayerWatch::active()) watch.emplace([](const LayerCall&) {}, gradients);

    const c10::AutoGradMode record(true);
    // The chunks share its copies.
    const Autocast autocast(precision_of(format), format.range_scaled);
    int64_t row = 0;
    for (const Batch& chunk : chunks) {
      const at::Tensor embeddings = embed(chunk);
      if (embeddings.requires_grad()) {
        embeddings.backward(gradient.narrow(0, row, embeddings.size(0)));
      }
      row += embeddings.size(0);
    }
  }
};

}  // namespace

at::Tensor embed_in_chunks(const std::shared_ptr<torch::nn::Module>& module,
                           const EmbedFunction& embed, const Batch& batch, int64_t chunk_size) {
  if (chunk_size < 1) fail("a gradient cache's chunk size must be 1 or more, not {}", chunk_size);
  const std::vector<at::Tensor> parameters = module->parameters();
  if (parameters.empty() || batch.packing.sequences() == 0) {
    fail("gradient caching needs a module with parameters, and a batch with sequences");
  }
  const ChunkedPass pass{.module = module,
                         .embed = embed,
                         .chunks = split_into_chunks(batch, chunk_size),
                         .format = compute_format(parameters.front()),
                         .training = module->is_training()};
  const at::Tensor embeddings = pass.forward();

  // Saved only so that autograd refuses a backward pass once one of them has changed.
  std::vector<Scaled> saved{{batch.input_ids}};
  for (const at::Tensor& parameter : parameters) saved.push_back({parameter});
  return ops::Recording(parameters)
      .finish({embeddings}, std::move(saved),
              [pass](ops::BackwardPass& outer) { pass.backward(outer.output_grads[0]); })[0];
}

}  // namespace mezzo
