// T5 with its decoder: Transformers' T5ForConditionalGeneration and MT5ForConditionalGeneration.

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>

#include <cmath>
#include <string>
#include <utility>

#include "core/evaluation_mode.h"
#include "core/fail.h"
#include "io/files/model_folder.h"
#include "mezzo/models/seq2seq.h"
#include "models/beam_search.h"
#include "models/checkpoint.h"
#include "models/generation_config.h"
#include "models/modules.h"
#include "models/sequences.h"
#include "models/t5_stack.h"
#include "nn/uninitialized.h"
#include "ops/cross_entropy.h"
#include "ops/key_value_cache.h"

namespace mezzo {

class T5Seq2Seq final : public Seq2Seq {
 public:
  T5Seq2Seq(const Config& config, GenerationConfig generation, bool has_own_output_layer)
      : config_(read_t5_config(config)),
        config_json_(config.dump()),
        generation_(std::move(generation)),
        words_(add(
            *this, "shared",
            Embedding(EmbeddingOptions{
                .entries = config_.vocab_size, .width = config_.d_model, .name = "input_ids"}))),
        encoder_(add(*this, "encoder", std::make_shared<T5Stack>(config_, T5Stack::Side::encoder))),
        decoder_(add(*this, "decoder", std::make_shared<T5Stack>(config_, T5Stack::Side::decoder))),
        output_weight_(
            has_own_output_layer
                ? container(*this, "lm_head")
                      .register_parameter("weight", empty_parameter(words_->weight.sizes()))
                : words_->weight) {}

  void save_pretrained(const std::filesystem::path& folder) const override {
    Config config(config_json_, "the model's config");
    // Transformers 5 reads the scaling from the first key. Version 4 reads it from the second, and
    // unless that is set, it needs an output layer in the file.
    const bool is_scaled = config_.scale_decoder_outputs;
    config.set_flag("scale_decoder_outputs", is_scaled);
    config.set_flag("tie_word_embeddings", is_scaled);
    config.set("decoder_start_token_id", config_.decoder_start_token_id);
    torch::nn::Module saved;
    for (const auto& child : named_children()) saved.register_module(child.key(), child.value());
    if (!is_scaled && output_weight_.is_same(words_->weight))
      saved.register_module("lm_head", words_);
    io::save_files(folder, io::Part::model, [&](const std::filesystem::path& staging) {
      save_checkpoint(saved, std::move(config), "ForConditionalGeneration", staging);
      generation_.save(staging);
    });
  }

  at::Tensor forward(const Batch& sources, const Batch& targets) override {
    return logits_of(decode(sources, targets));
  }

  Loss loss(const Batch& sources, const Batch& targets) override {
    return ops::linear_cross_entropy(scaled(decode(sources, targets)), {output_weight_},
                                     targets.input_ids.to(at::kLong));
  }

  std::vector<std::vector<int32_t>> generate(const Batch& sources,
                                             const GenerationOptions& options) override {
    check_batch(sources, kUnlimitedLength);
    const SearchSettings settings = generation_.search_settings(options, config_.vocab_size);
    const c10::NoGradGuard no_grad;
    const EvaluationMode no_dropout(*this);
    Writer writer(*this, sources);
    return beam_search(writer, ids_by_sequence(sources), settings);
  }

  GenerationOptions generation_defaults() const override { return generation_.defaults(); }

  void set_generation_defaults(const GenerationOptions& options) override {
    generation_.set_defaults(options);
  }

  int64_t vocab_size() const override { return config_.vocab_size; }

 private:
  class Writer final : public StepDecoder {
   public:
    Writer(T5Seq2Seq& model, const Batch& sources)
        : model_(model),
          cache_(model.decoder_->start_decoding(
              model.encoder_->encode(model.words_(sources.input_ids), sources.packing),
              sources.packing)),
          hypotheses_(Packing::uniform(sources.packing.sequences(), 1)) {}

    at::Tensor next_logits(const std::vector<int64_t>& tokens) override {
      const at::Tensor embedded = model_.words_(at::tensor(tokens, at::kLong));
      return model_.logits_of(model_.decoder_->decode_next(embedded, hypotheses_, cache_));
    }

    void keep(const Survivors& survivors) override {
      for (auto& block : cache_.written) ops::select_sequences(block, survivors.hypotheses);
      if (std::ssize(survivors.sources) < hypotheses_.sequences()) {
        for (auto& block : cache_.sources) ops::select_sequences(block, survivors.sources);
      }
      hypotheses_ = Packing::from_lengths(survivors.counts);
    }

   private:
    T5Seq2Seq& model_;
    T5Cache cache_;
    Packing hypotheses_;
  };

  // [target tokens, width]. The decoder reads each target one token late, after the start token.
  at::Tensor decode(const Batch& sources, const Batch& targets) {
    check_batch(sources, kUnlimitedLength);
    check_batch(targets, kUnlimitedLength);
    if (sources.packing.sequences() != targets.packing.sequences()) {
      fail("the batch has {} sources but {} targets", sources.packing.sequences(),
           targets.packing.sequences());
    }
    const at::Tensor is_first = positions_of(targets.packing).eq(0).to(targets.input_ids.device());
    const at::Tensor previous =
        targets.input_ids.roll(1).masked_fill(is_first, config_.decoder_start_token_id);
    // One lookup, since each one's gradient is as large as the table.
    const std::vector<at::Tensor> embedded =
        words_(at::cat({sources.input_ids, previous}))
            .split_with_sizes({sources.packing.tokens(), targets.packing.tokens()});
    return decoder_->decode(embedded[1], targets.packing,
                            encoder_->encode(embedded[0], sources.packing), sources.packing);
  }

  at::Tensor scaled(const at::Tensor& states) const {
    return config_.scale_decoder_outputs ? states / std::sqrt(static_cast<double>(config_.d_model))
                                         : states;
  }

  at::Tensor logits_of(const at::Tensor& states) const {
    return ops::linear(scaled(states), {{output_weight_}})[0];
  }

  T5Config config_;
  std::string config_json_;
  GenerationConfig generation_;
  Embedding words_;
  std::shared_ptr<T5Stack> encoder_;
  std::shared_ptr<T5Stack> decoder_;
  at::Tensor output_weight_;
};

std::shared_ptr<Seq2Seq> Seq2Seq::from_pretrained(const std::string& name_or_path,
                                                  const std::filesystem::path& generation_config) {
  Checkpoint checkpoint(name_or_path);
  const Config& config = checkpoint.config();
  if (checkpoint.family().prefix != t5_family().prefix) {
    config.reject("model_type", "writing text takes a decoder, which only t5 and mt5 have");
  }
  if (!config.flag("is_causal", true)) config.reject("is_causal", "Mezzo's decoder is causal");
  const T5Config t5 = read_t5_config(config);  // Refuses a config before the weights are fetched.
  GenerationConfig generation(checkpoint, generation_config, t5.decoder_start_token_id,
                              t5.eos_token_ids);
  if (!checkpoint.has_module("decoder")) {
    fail("{} holds an encoder alone, and writing text takes a decoder too; use a whole checkpoint",
         name_or_path);
  }
  const Uninitialized weights_follow;
  auto model =
      std::make_shared<T5Seq2Seq>(config, std::move(generation), checkpoint.has_own_output_layer());
  checkpoint.allocate_if_stored(*model);
  checkpoint.load_into(*model);
  return model;
}

}  // namespace mezzo
