#include "mezzo/models/retriever.h"

#include <c10/core/GradMode.h>

#include <cmath>
#include <format>
#include <functional>
#include <limits>
#include <utility>

#include "core/fail.h"
#include "core/log.h"
#include "core/processes.h"
#include "models/family.h"
#include "models/heads/contrastive_loss.h"
#include "models/heads/gradient_cache.h"
#include "models/heads/sentence_modules.h"
#include "models/sequences.h"

namespace mezzo {
namespace {

// In fp64, where no square of an fp32 value overflows or vanishes. An epsilon under the root would
// give a zero row a gradient of 1 / epsilon.
at::Tensor to_unit_length(const at::Tensor& rows) {
  const at::Tensor wide = rows.to(at::kDouble);
  const at::Tensor squares = wide.square().sum(1, /*keepdim=*/true);
  const at::Tensor inverse =
      squares.masked_fill(squares.eq(0), std::numeric_limits<double>::infinity()).rsqrt();
  return (wide * inverse).to(rows.scalar_type());
}

EmbedFunction embed_function(Pooling pooling, bool normalize) {
  return [=](Encoder& encoder, const Batch& batch) {
    const at::Tensor pooled = pooling == Pooling::cls
                                  ? encoder.first_states(batch)
                                  : mean_of_tokens(encoder.forward(batch), batch.packing);
    return normalize ? to_unit_length(pooled) : pooled;
  };
}

// The embeddings of all `texts`. Each process makes its share, and only those carry a gradient.
at::Tensor embed_together(const Processes& processes, const Batch& texts,
                          const std::function<at::Tensor(const Batch&)>& embed) {
  const auto [begin, size] = processes.share_of(texts.packing.sequences());
  // One with no share still needs a graph to run backward through.
  const at::Tensor own = size > 0 ? embed(sequences_of(texts, begin, size))
                                  : embed(sequences_of(texts, 0, 1)).slice(0, 0, 0);
  return processes.gather(own.detach()).slice_scatter(own, 0, begin, begin + size);
}

}  // namespace

Retriever::Retriever(std::shared_ptr<Encoder> encoder, const RetrieverOptions& options)
    : encoder_(std::move(encoder)),
      pooling_(options.pooling.value_or(Pooling::cls)),
      normalize_(options.normalize.value_or(false)),
      temperature_(options.temperature) {
  if (!encoder_) fail("Retriever needs an encoder");
  if (!std::isfinite(temperature_) || temperature_ <= 0) {
    fail("temperature must be a positive number, not {}", temperature_);
  }
  if (pooling_ == Pooling::mean && lacks_decoder(*encoder_)) {
    fail(
        "mean pooling needs a state for each token, and this model has no decoder to give one. Use "
        "cls pooling, or the checkpoint of the same name without -base");
  }
  register_module(std::string(family_of(config_of(*encoder_)).prefix), encoder_);
}

std::shared_ptr<Retriever> Retriever::from_pretrained(const std::string& name_or_path,
                                                      RetrieverOptions options) {
  if (const auto published = read_sentence_modules(io::ModelSource(name_or_path))) {
    const std::string& mode = published->pooling;
    if (!options.pooling && mode != "cls" && mode != "mean") {
      fail("{} pools by {}, which Mezzo lacks; choose cls or mean pooling", name_or_path, mode);
    }
    options.pooling = options.pooling.value_or(mode == "cls" ? Pooling::cls : Pooling::mean);
    options.normalize = options.normalize.value_or(published->normalize);
    for (const std::string& module : published->others) {
      log(LogLevel::warning,
          std::format("{}: its {} module is not used, so the embeddings differ from those of "
                      "sentence-transformers",
                      name_or_path, module));
    }
  }
  return std::make_shared<Retriever>(Encoder::from_pretrained(name_or_path), options);
}

void Retriever::save_pretrained(const std::filesystem::path& folder) const {
  encoder_->save_pretrained(folder);
  write_sentence_modules(
      folder, {.pooling = pooling_ == Pooling::cls ? "cls" : "mean", .normalize = normalize_},
      encoder_->width());
}

at::Tensor Retriever::forward(const Batch& batch) {
  return embed_function(pooling_, normalize_)(*encoder_, batch);
}

Loss Retriever::loss(const RetrievalBatch& batch, const std::optional<GradientCache>& cache,
                     const std::shared_ptr<Communicator>& communicator) {
  // A replay, which has no gradients, may run on one process only.
  const Processes processes(c10::GradMode::is_enabled() ? communicator : nullptr);
  const EmbedFunction embed = embed_function(pooling_, normalize_);
  const auto run = [&](const Batch& texts, int64_t GradientCache::* chunk_size) {
    const auto embed_own = [&](const Batch& own) {
      return cache ? embed_in_chunks(encoder_, embed, own, *cache.*chunk_size)
                   : embed(*encoder_, own);
    };
    if (processes.alone()) return embed_own(texts);
    check_batch(texts, encoder_->max_length());
    return embed_together(processes, texts, embed_own);
  };
  // Two statements, so that the order in which dropout draws does not depend on the compiler.
  const at::Tensor queries = run(batch.queries, &GradientCache::queries);
  const at::Tensor passages = run(batch.passages, &GradientCache::passages);
  Loss whole = contrastive_loss(batch, queries, passages, temperature_);
  if (!processes.alone()) {
    // Each process reports the whole sum and count, but has only its part of the gradient. So the
    // mean over all their labels would divide that by their number.
    whole.sum = whole.sum.detach() + (whole.sum - whole.sum.detach()) * processes.size();
  }
  return whole;
}

}  // namespace mezzo
