// BERT (Devlin et al., 2019), with Transformers' parameter names.

#include "mezzo/models/bert.h"

#include "mezzo/nn/dropout.h"
#include "mezzo/nn/embedding.h"
#include "mezzo/nn/layer_norm.h"
#include "models/bert_config.h"
#include "models/bert_layer.h"
#include "models/bert_stack.h"
#include "models/family.h"
#include "models/modules.h"
#include "models/sequences.h"
#include "nn/uninitialized.h"

namespace mezzo {
namespace {

class BertEmbeddings : public torch::nn::Module {
 public:
  explicit BertEmbeddings(const BertConfig& c)
      : dropout_(c.hidden_dropout_prob),
        words_(add(
            *this, "word_embeddings",
            Embedding(EmbeddingOptions{c.vocab_size, c.hidden_size, c.pad_token_id, "input_ids"}))),
        positions_(add(*this, "position_embeddings",
                       Embedding(EmbeddingOptions{.entries = c.max_position_embeddings,
                                                  .width = c.hidden_size,
                                                  .name = "position_ids"}))),
        types_(add(
            *this, "token_type_embeddings",
            Embedding(EmbeddingOptions{
                .entries = c.type_vocab_size, .width = c.hidden_size, .name = "token_type_ids"}))),
        norm_(add(*this, "LayerNorm", LayerNorm(c.hidden_size, c.layer_norm_eps))) {}

  at::Tensor forward(const Batch& batch) {
    const at::Tensor words = words_(batch.input_ids);
    const at::Tensor types = types_(token_types_of(batch));
    const at::Tensor x =
        norm_->add_and_norm(words + types, positions_(positions_of(batch.packing)));
    return dropout(x, is_training() ? dropout_ : 0);
  }

 private:
  double dropout_;
  Embedding words_;
  Embedding positions_;
  Embedding types_;
  LayerNorm norm_;
};

std::shared_ptr<Encoder> build_bert(const Config& config, EncoderParts parts) {
  const Uninitialized weights_follow;
  return std::make_shared<BertStack<BertEmbeddings, BertLayer>>(config, read_bert_config(config),
                                                                parts);
}

void initialize_bert(std::string_view name, const at::Tensor& parameter, const Config& config) {
  if (parameter.dim() == 1) {
    initialize_vector(name, parameter);
  } else {
    parameter.normal_(0, config.number("initializer_range", 0.02));
  }
}

}  // namespace

Family bert_family() {
  return {.model_type = "bert",
          .prefix = "bert",
          .class_stem = "Bert",
          .embeddings = {.table = "embeddings.word_embeddings.weight",
                         .output = "cls.predictions.decoder.weight"},
          .build = build_bert,
          .initialize = initialize_bert,
          .head_dropout = [](const Config& config) {
            return config.fraction("classifier_dropout",
                                   config.fraction("hidden_dropout_prob", 0.1));
          }};
}

std::shared_ptr<Encoder> make_bert(const BertConfig& config) {
  const Config settings = to_config(config);
  std::shared_ptr<Encoder> bert = build_bert(settings, {});
  allocate(*bert);
  initialize(*bert, settings);
  return bert;
}

}  // namespace mezzo
