// BERT (Devlin et al., 2019).
#include "mezzo/models/bert.h"

#include "models/common/layered_encoder.h"
#include "models/common/post_norm_layer.h"
#include "models/common/summed_embeddings.h"
#include "models/common/transforms.h"

namespace mezzo::bert {
namespace {

std::shared_ptr<Encoder> build(const Config& config, EncoderParts parts) {
  const StandardConfig c = read_standard_config(config);
  return std::make_shared<LayeredEncoder<SummedEmbeddings, PostNormLayer>>(
      config, c, post_norm_options(c), pooler_for(parts));
}

const Family* const kFamily = register_family(
    {.model_type = "bert",
     .encoder = build,
     .embeddings = {.table = "embeddings.word_embeddings.weight",
                    .output = "cls.predictions.decoder.weight"},
     .class_stem = "Bert",
     .text_head = linear_head(),
     .token_head = linear_head(),
     .word_head = predictions_head(Activation::gelu),
     .layer_sizes = [](const Config& c) { return layer_sizes_of(read_standard_config(c)); },
     .takes_untyped_configs = true});

}  // namespace
}  // namespace mezzo::bert

namespace mezzo {

std::shared_ptr<Encoder> make_bert(const BertConfig& config) {
  Config keys(R"({"model_type": "bert", "pad_token_id": null})", "BertConfig");
  keys.set("vocab_size", config.vocab_size);
  keys.set("hidden_size", config.hidden_size);
  keys.set("num_hidden_layers", config.num_hidden_layers);
  keys.set("num_attention_heads", config.num_attention_heads);
  keys.set("intermediate_size", config.intermediate_size);
  keys.set("hidden_act", config.hidden_act);
  keys.set("hidden_dropout_prob", config.hidden_dropout_prob);
  keys.set("attention_probs_dropout_prob", config.attention_probs_dropout_prob);
  keys.set("max_position_embeddings", config.max_position_embeddings);
  keys.set("type_vocab_size", config.type_vocab_size);
  keys.set("initializer_range", config.initializer_range);
  keys.set("layer_norm_eps", config.layer_norm_eps);
  if (config.pad_token_id != -1) keys.set("pad_token_id", config.pad_token_id);
  return Encoder::from_config(keys);
}

}  // namespace mezzo
