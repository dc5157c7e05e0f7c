#include "mezzo/models/retriever.h"

#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <functional>
#include <limits>
#include <utility>

#include "base/fail.h"
#include "io/files/model_folder.h"
#include "mezzo/core/modules.h"
#include "mezzo/core/processes.h"
#include "mezzo/nn/gradient_cache.h"
#include "models/common/sequences.h"
#include "models/heads/retrieval/contrastive_loss.h"
#include "models/heads/retrieval/sentence_modules.h"
#include "models/loading/families.h"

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

// `skipped` tokens at the start of each sequence are left out, though never its last.
at::Tensor pool(Encoder& encoder, const Batch& batch, Pooling pooling, int64_t skipped) {
  const Packing& packing = batch.packing;
  if (skipped == 0) {
    return pooling == Pooling::cls ? encoder.first_states(batch)
                                   : mean_of_tokens(encoder.forward(batch), packing);
  }
  std::vector<int64_t> rows;
  std::vector<int64_t> counts;
  for (int64_t i = 0; i < packing.sequences(); ++i) {
    const int64_t end = packing.offsets()[i + 1];
    const int64_t first = std::min(packing.offsets()[i] + skipped, end - 1);
    counts.push_back(pooling == Pooling::cls ? 1 : end - first);
    for (int64_t row = first; row < first + counts.back(); ++row) rows.push_back(row);
  }
  return mean_of_tokens(encoder.states_at(batch, rows), Packing::from_lengths(counts));
}

EmbedFunction pool_function(const std::shared_ptr<Encoder>& encoder, const SentenceModel& model,
                            int64_t prefix_length) {
  if (prefix_length < 0) fail("a prefix's length must be 0 or more, not {}", prefix_length);
  return [encoder, pooling = model.pooling, skipped = model.include_prompt ? 0 : prefix_length](
             const Batch& batch) { return pool(*encoder, batch, pooling, skipped); };
}

// The embeddings of all `texts`. Each process makes its share, and only those carry a gradient.
at::Tensor embed_together(const Processes& processes, const Batch& texts,
                          const std::function<at::Tensor(const Batch&)>& embed) {
  const auto [begin, size] = processes.share_of(texts.packing.sequences());
  // One with no share still needs a graph to run backward through.
  const at::Tensor own =
      size > 0 ? embed(texts.sequences(begin, size)) : embed(texts.sequences(0, 1)).slice(0, 0, 0);
  return processes.gather(own.detach()).slice_scatter(own, 0, begin, begin + size);
}

}  // namespace

Retriever::Retriever(std::shared_ptr<Encoder> encoder, const RetrieverOptions& options)
    : Retriever(std::move(encoder), SentenceModel(), options) {}

Retriever::Retriever(std::shared_ptr<Encoder> encoder, SentenceModel model,
                     const RetrieverOptions& options)
    : encoder_(std::move(encoder)) {
  if (!encoder_) fail("Retriever needs an encoder");
  for (int64_t* length : {&model.texts.query_max_len, &model.texts.passage_max_len}) {
    *length = std::min(*length, encoder_->max_length());
  }
  apply_options(options, model);
  // Cosines lie between -1 and 1, which leaves a softmax over them nearly flat.
  constexpr double kCosineTemperature = 0.05;
  const bool scores_cosines = model.normalize || model.similarity == Similarity::cosine;
  temperature_ = options.temperature.value_or(scores_cosines ? kCosineTemperature : 1);
  if (!std::isfinite(temperature_) || temperature_ <= 0) {
    fail("temperature must be a positive number, not {}", temperature_);
  }
  if (model.pooling == Pooling::mean && lacks_decoder(*encoder_)) {
    fail(
        "mean pooling needs a state for each token, and this model has no decoder to give one. Use "
        "cls pooling, or the checkpoint of the same name without -base");
  }

  register_module(family_of(config_of(*encoder_)).prefix, encoder_);
  int64_t width = encoder_->width();
  for (size_t i = 0; i < model.dense.size(); ++i) {
    const Linear linear = add_module(*this, std::format("dense.{}", i), model.dense[i].linear);
    if (linear->options.in_features() != width) {
      fail("the in_features of a Dense module is {}, but the vectors before it have {} values",
           linear->options.in_features(), width);
    }
    width = linear->options.out_features();
  }
  model_ = std::make_shared<const SentenceModel>(std::move(model));
}

std::shared_ptr<Retriever> Retriever::from_pretrained(const std::string& name_or_path,
                                                      const RetrieverOptions& options) {
  // First, so that a model is refused before its weights are fetched.
  SentenceModel model = read_sentence_model(io::ModelSource(name_or_path), options);
  return std::shared_ptr<Retriever>(
      new Retriever(Encoder::from_pretrained(name_or_path), std::move(model), options));
}

void Retriever::save_pretrained(const std::filesystem::path& folder) const {
  io::save_files(folder, io::Part::model, [&](const std::filesystem::path& staging) {
    encoder_->save_pretrained(staging);
    write_sentence_model(staging, *model_, encoder_->width());
  });
}

int64_t Retriever::width() const {
  const std::vector<DenseModule>& dense = model_->dense;
  const int64_t whole =
      dense.empty() ? encoder_->width() : dense.back().linear->options.out_features();
  return std::min(whole, model_->truncate_dim.value_or(whole));
}

Pooling Retriever::pooling() const {
  return model_->pooling;
}

bool Retriever::normalizes() const {
  return model_->normalize;
}

Similarity Retriever::similarity() const {
  return model_->similarity;
}

const std::string& Retriever::prefix(TextKind kind) const {
  if (kind == TextKind::plain) return model_->plain_prefix;
  return kind == TextKind::query ? model_->texts.query_prefix : model_->texts.passage_prefix;
}

RetrievalSetOptions Retriever::set_options() const {
  return model_->texts;
}

at::Tensor Retriever::finish(at::Tensor pooled) const {
  for (DenseModule dense : model_->dense) {
    pooled = dense.has_tanh ? dense.linear(pooled).tanh() : dense.linear(pooled);
  }
  if (model_->normalize) pooled = to_unit_length(pooled);
  return model_->truncate_dim ? pooled.slice(1, 0, width()).contiguous() : pooled;
}

at::Tensor Retriever::forward(const Batch& batch, int64_t prefix_length) {
  return finish(pool_function(encoder_, *model_, prefix_length)(batch));
}

at::Tensor Retriever::embed(const Tokenizer& tokenizer, std::span<const std::string> texts,
                            TextKind kind) {
  const RetrievalSetOptions& form = model_->texts;
  const Tokenizer own = form.do_lower_case ? tokenizer.lowering() : tokenizer;
  const int64_t length = kind == TextKind::query ? form.query_max_len : form.passage_max_len;
  std::vector<Encoding> encodings;
  for (const std::string& text : texts)
    encodings.push_back(own.encode(prefix(kind) + text, length));
  return forward(Batch::pack(encodings), own.prefix_length(prefix(kind)));
}

at::Tensor Retriever::for_search(const at::Tensor& embeddings) const {
  const bool has_unit_length = model_->normalize && !model_->truncate_dim;
  return model_->similarity == Similarity::dot || has_unit_length ? embeddings
                                                                  : to_unit_length(embeddings);
}

Loss Retriever::loss(const RetrievalBatch& batch, const std::optional<GradientCache>& cache,
                     const std::shared_ptr<Communicator>& communicator) {
  // A replay, which has no gradients, may run on one process only.
  const Processes processes(c10::GradMode::is_enabled() ? communicator : nullptr);
  const auto run = [&](const Batch& texts, int64_t prefix_length,
                       int64_t GradientCache::* chunk_size) {
    const EmbedFunction pooled = pool_function(encoder_, *model_, prefix_length);
    const auto embed_own = [&](const Batch& own) {
      return for_search(
          finish(cache ? embed_in_chunks(encoder_, pooled, own, *cache.*chunk_size) : pooled(own)));
    };
    encoder_->check_batch(texts);
    return processes.alone() ? embed_own(texts) : embed_together(processes, texts, embed_own);
  };
  // Two statements, so that the order in which dropout draws does not depend on the compiler.
  const at::Tensor queries = run(batch.queries, batch.query_prefix_length, &GradientCache::queries);
  const at::Tensor passages =
      run(batch.passages, batch.passage_prefix_length, &GradientCache::passages);
  Loss whole = contrastive_loss(batch, queries, passages, temperature_);
  if (!processes.alone()) {
    // Each process reports the whole sum and count, but has only its part of the gradient. So the
    // mean over all their labels would divide that by their number.
    whole.sum = whole.sum.detach() + (whole.sum - whole.sum.detach()) * processes.size();
  }
  return whole;
}

}  // namespace mezzo
